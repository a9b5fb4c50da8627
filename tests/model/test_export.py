import zipfile

import pytest

from lm3l.cli import main
from lm3l.study.opening import load_study
from lm3l.study.writing import study_bytes
from tests.conftest import INPUTS


def run(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture
def study(tmp_path):
    path, flags = tmp_path / "study.lm3l", ["--target", "rating", "--epochs", 1]
    assert run("fit", INPUTS / "clean.csv", *flags, "--classifier", "median", "--out", path) == 0
    return path


def test_the_model_alone_scores_as_its_study_does_and_holds_no_table(study, tmp_path):
    opened = load_study(study.read_bytes())
    opened.range_rate = 0.5
    study.write_bytes(study_bytes(opened))
    model = tmp_path / "model.lm3l"
    assert run("export", study, "--out", model) == 0
    assert zipfile.ZipFile(model).namelist() == ["model.json", "model.npz", "nonconformity.npy"]
    for file in (study, model):
        assert run("predict", file, INPUTS / "clean.csv", "--out", file.with_suffix(".csv")) == 0
    assert model.with_suffix(".csv").read_bytes() == study.with_suffix(".csv").read_bytes()
