"""The committed notebooks, their first cell, and the command that sets its address."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import version
from pathlib import Path

import nbformat
import pytest

from tools.first_cell import ROOT, first_cell, repository
from tools.set_repository import set_repository

NOTEBOOKS = sorted(
    path.relative_to(ROOT).as_posix()
    for path in (ROOT / "book").rglob("*.ipynb")
    if {"_build", ".ipynb_checkpoints"}.isdisjoint(path.relative_to(ROOT).parts)
)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebook_is_clean_and_opens_with_the_install_cell(name):
    notebook = nbformat.read(ROOT / name, 4)
    nbformat.validate(notebook)
    assert notebook.cells[0].source == first_cell(*repository())
    assert notebook.metadata.kernelspec.name == "python3"
    for cell in notebook.cells:
        assert not cell.get("outputs") and not cell.get("execution_count")
        if cell.cell_type == "markdown":  # MyST shows as raw text in Jupyter and Colab
            assert not any(
                mark in cell.source for mark in ("```{", ":::{", "{cite", "{ref}", "{doc}")
            )


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "a-checkout"
    shutil.copytree(ROOT / "osrlib", root / "osrlib", ignore=shutil.ignore_patterns("__pycache__"))
    (root / "book").mkdir()
    for name in ("pyproject.toml", "README.md", "LICENSE", "book/_config.yml"):
        shutil.copy(ROOT / name, root / name)
    cells = [nbformat.v4.new_code_cell(first_cell("", "main")), nbformat.v4.new_markdown_cell("κ")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), root / "book" / "one.ipynb")
    return root


@pytest.fixture
def python(tmp_path):
    """An environment with all of this one's packages except osrlib."""
    venv.create(tmp_path / "env", symlinks=os.name == "posix")
    paths = sysconfig.get_paths(vars={"base": tmp_path / "env", "platbase": tmp_path / "env"})
    shared = tmp_path / "shared"
    shared.mkdir()
    for item in Path(sysconfig.get_path("purelib")).iterdir():
        if "osrlib" not in item.name:
            (shared / item.name).symlink_to(item)
    Path(paths["purelib"], "shared.pth").write_text(str(shared))
    (tmp_path / "desk").mkdir()

    def run(code):
        # No index at all, so the name osrlib cannot be asked for; hatchling is already there.
        offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_CACHE_DIR": "1"}
        command = [Path(paths["scripts"], "python"), "-c", code]
        return subprocess.run(
            command, cwd=tmp_path / "desk", env=os.environ | offline, capture_output=True, text=True
        )

    return run


WHERE = "\nprint(importlib.util.find_spec('osrlib').origin, *pins)"


def check_installed(done, tmp_path):
    assert done.returncode == 0, done.stderr
    origin, *pins = done.stdout.split()
    assert Path(origin).is_relative_to(tmp_path / "env")
    assert pins == [f"torch=={version('torch')}", f"numpy=={version('numpy')}"]


def check_readme_example(python, tmp_path, shorten=False):
    example = (ROOT / "README.md").read_text(encoding="utf-8").split("```python")[1].split("```")[0]
    done = python(example.replace("OSR(", "OSR(epochs=2, ") if shorten else example)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[-1]) > (0.6 if shorten else 0.955)
    assert (tmp_path / "desk" / "digits.safetensors").exists()


def test_first_cell_installs_from_a_git_address_once(checkout, python, tmp_path):
    set_repository(checkout.as_uri(), "trunk", checkout)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-b", "trunk"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run(git + command, cwd=checkout, check=True, capture_output=True)
    cell = nbformat.read(checkout / "book" / "one.ipynb", 4).cells[0].source
    check_installed(python(cell + WHERE), tmp_path)
    assert python(cell + "\nprint('pip' in globals())").stdout == "False\n"
    check_readme_example(python, tmp_path, shorten=True)


def test_first_cell_asks_for_the_wheel_and_then_installs_it(checkout, python, tmp_path):
    (tmp_path / "desk" / "osrlib").mkdir()  # a folder of that name is not the package
    assert "Upload the osrlib wheel" in python(first_cell("", "main")).stderr
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "desk"]
    subprocess.run(build, cwd=checkout, check=True, capture_output=True)
    check_installed(python(first_cell("", "main") + WHERE), tmp_path)
    (tmp_path / "desk" / "osrlib").rmdir()
    check_readme_example(python, tmp_path)


def test_the_address_can_be_set_and_changed(checkout):
    (checkout / "README.md").write_text(f"git clone {repository()[0] or 'REPOSITORY_URL'}")
    set_repository("https://github.com/first/book", root=checkout)
    set_repository("https://github.com/second/book.git", "trunk", checkout)
    url = "https://github.com/second/book"
    assert repository(checkout) == (url, "trunk")
    assert (checkout / "README.md").read_text() == f"git clone {url}"
    assert (checkout / "pyproject.toml").read_text().count(f'Repository = "{url}"') == 1
    cells = json.loads((checkout / "book" / "one.ipynb").read_bytes())["cells"]
    assert f'REPOSITORY = "{url}@trunk"\n' in cells[0]["source"] and cells[1]["source"] == ["κ"]
    assert set_repository(url, "trunk", checkout) == []


@pytest.mark.parametrize("url", ["", "osrlib", "https://github.com/a", 'https://github.com/a/b"'])
def test_a_bad_address_changes_nothing(checkout, url):
    with pytest.raises(ValueError, match="Expected an address"):
        set_repository(url, root=checkout)
    assert repository(checkout) == repository()
