"""Installed outside the checkout. Dependencies are borrowed from the running environment."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.browser.driver import Visitor
from tests.browser.server import serving
from tests.conftest import INPUTS, ROOT

SHIPPED = ["lm3l", "pages", "sample_data", ".streamlit"]
FILES = ["app.py", "pyproject.toml", "requirements.txt", "README.md", "LICENSE", ".gitignore"]


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """One built by way of the source distribution, and one that pip makes of a git address."""
    folder = tmp_path_factory.mktemp("wheels")
    source = folder / "source"
    for name in SHIPPED:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in FILES:
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "build", "--outdir", "built", source, cwd=folder)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (("init",), ("add", "."), (*author, "commit", "-m", "Test")):
        run("git", *words, cwd=source)
    address = f"git+{source.as_uri()}"
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", "git", address, cwd=folder)
    shutil.rmtree(source)
    return [next(folder.glob(f"{way}/*.whl")) for way in ("built", "git")]


@pytest.fixture(scope="module")
def installed(wheels, tmp_path_factory):
    """The folder of a new environment's scripts. Only one, as each compiles the kernels anew."""
    folder, package = tmp_path_factory.mktemp("installed"), wheels[0]
    venv.create(folder / "env")
    paths = sysconfig.get_paths("venv", vars={"base": folder / "env", "platbase": folder / "env"})
    python = Path(paths["scripts"]) / "python"
    run(
        sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", package, cwd=folder
    )
    (Path(paths["purelib"]) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert str(folder / "env") in run(python, "-c", "import lm3l; print(lm3l.__file__)", cwd=folder)
    return python.parent


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {entry.filename: entry.CRC for entry in archive.infolist()}


def test_git_gives_the_same_files_as_the_wheel(wheels):
    built, from_git = map(contents, wheels)
    assert "lm3l/_app/app.py" in built
    assert from_git == built


def test_fit_runs(installed, tmp_path):
    flags = ("--target", "rating", "--inverse", "debt", "--json")
    out = run(installed / "lm3l", "fit", INPUTS / "clean.csv", *flags, cwd=tmp_path)
    assert json.loads(out)["before"]["comparable"] == 215


def test_dashboard_is_served_with_its_samples(installed, browser, tmp_path):
    with serving([installed / "lm3l", "--port"], tmp_path, tmp_path / "log") as (address, _):
        visitor = Visitor(browser, address).open()
        assert visitor.figure("Comparable pairs")[0] == "41,985"
        assert visitor.go_to("Data").choose("table", "era").metric("Clashing pairs") == "7,824"
        visitor.context.close()
    assert "URL: http://127.0.0.1" in (tmp_path / "log").read_text()
