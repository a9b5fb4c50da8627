"""The public names: where they are found, and how they are documented."""

import doctest
import inspect
import re

import pytest

import lm3l
from tests.conftest import ROOT


@pytest.mark.parametrize("name", lm3l.__all__)
def test_a_public_name_is_listed_and_its_docstring_has_each_default_and_a_true_example(
    name, monkeypatch
):
    assert re.search(rf"`{name}\b", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8"))
    public = getattr(lm3l, name)
    text = inspect.getdoc(public)
    entries = {
        parameter: about
        for names, about in re.findall(r"^(\w[\w, ]*) : (.+)$", text, re.MULTILINE)[::-1]
        for parameter in names.split(", ")
    }
    is_plain = name == "FitWarning"
    for parameter in () if is_plain else inspect.signature(public).parameters.values():
        stated = entries[parameter.name].partition("default=")[2]
        assert (eval(stated) if stated else parameter.empty) == parameter.default, parameter

    monkeypatch.chdir(ROOT)
    examples = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert (failed, attempted > 0) == (0, True)
