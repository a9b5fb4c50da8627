"""The public names: where they are found, and how they are documented."""

import doctest
import inspect
import re
from pkgutil import resolve_name

import pytest

import lm3l
from tests.conftest import ROOT

# What pickles of the released estimators, functions and results name.
PICKLED = {
    "classifiers.boosting": "MonotoneBoosting",
    "classifiers.calibration": "Calibration",
    "classifiers.curves": "Curve",
    "classifiers.fuzzy": "MonotonicFuzzyKNN",
    "classifiers.knn": "MajorityKNN MedianKNN",
    "classifiers.monotonic": "MonotonicKNN",
    "classifiers.monotonicity": "Fall MonotonicityCheck check_monotonicity",
    "classifiers.neighbours": "Neighbours",
    "classifiers.precedents": "Explanation PrecedentClassifier Precedents",
    "classifiers.ranged_search": "ClassIndex",
    "classifiers.support": "Support",
    "errors": "FitWarning InputError",
    "evaluation.bayes": "MeanPosterior SignPosterior bayesian_sign_test correlated_t_test",
    "evaluation.scores": "c_index",
    "learners.base": "_distance",
    "learners.block": "BlockLearner",
    "learners.classic.constraints": "Constraints Pairs positive_negative_pairs",
    "learners.classic.itml": "ITML_Supervised",
    "learners.classic.lfda": "LFDA",
    "learners.classic.lmnn": "LMNN",
    "learners.classic.lsml": "LSML_Supervised",
    "learners.classic.mlkr": "MLKR",
    "learners.classic.mmc": "MMC_Supervised",
    "learners.classic.nca": "NCA",
    "learners.lm3l": "Epoch LM3L",
    "numerics.nearest": "PointIndex",
    "order.pairs": "PairCounts clashes_per_row count_pairs",
    "order.relabel": "relabel",
    "tables.loading": "LoadedTable load_table",
}


@pytest.mark.parametrize("module", PICKLED)
def test_every_path_in_a_pickle_still_imports(module):
    for name in PICKLED[module].split():
        found = resolve_name(f"lm3l.{module}:{name}")
        assert found.__name__ == name
        assert found is getattr(lm3l, name, found)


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
