"""The toolchain, on a book of two pages."""

import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from book._ext.execution import fill_outputs, library_key
from tools.build_book import BOOK, build, html_folder
from tools.set_repository import set_repository

KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}


def notebook(prose, code):
    return new_notebook(cells=[new_markdown_cell(prose), new_code_cell(code)], metadata=KERNEL)


def test_outputs_are_kept_until_the_code_or_the_library_changes(tmp_path):
    def output(prose, library, code="import os; print(os.getpid(), os.listdir())", **options):
        page = notebook(prose, code)
        fill_outputs(page, tmp_path / "kept.ipynb", library, **options)
        assert [cell.source for cell in page.cells] == [prose, code]
        return page.cells[1].outputs[0].text

    first = output("Old", "a")
    assert first.endswith("[]\n")  # it ran in an empty folder
    assert output("New", "a") == output("New", "b", stale=True) == first
    assert output("New", "b") != first
    assert output("New", "b", "print(1)", stale=True) == "1\n"


def test_the_library_key_sees_source_and_records_but_not_bytecode(tmp_path):
    (tmp_path / "__pycache__").mkdir()
    keys = []
    for name, text in [("a.py", "1"), ("a.py", "2"), ("run.json", "3"), ("__pycache__/a.pyc", "4")]:
        (tmp_path / name).write_text(text)
        keys.append(library_key(tmp_path))
    assert len(set(keys[:3])) == 3 and keys[3] == keys[2]


@pytest.fixture
def book(tmp_path):
    book = tmp_path / "book"
    shutil.copytree(BOOK / "_static", book / "_static")
    for name in ("_config.yml", "references.bib"):
        shutil.copy(BOOK / name, book / name)
    (book / "_ext").symlink_to(BOOK / "_ext")
    (tmp_path / "pyproject.toml").write_text("")
    (book / "_toc.yml").write_text("format: jb-book\nroot: index\nchapters:\n- file: one\n")
    (book / "index.md").write_text("# Welcome\n\n{{ downloads }}\n")
    return book


def test_buttons_lead_to_the_repository_once_it_has_an_address(book, visit):
    nbformat.write(notebook("# One\n\n> **Warning.** Mind $x^2$.", "6 * 7"), book / "one.ipynb")
    set_repository("https://github.com/owner/name", "trunk", book.parent)
    assert build(book=book) == 0
    page = visit(html_folder(book=book) / "one.html")
    links = page.locator(".article-header-buttons a").evaluate_all("all => all.map(a => a.href)")
    assert "https://colab.research.google.com/github/owner/name/blob/trunk/book/one.ipynb" in links
    assert "https://mybinder.org/v2/gh/owner/name/trunk?urlpath=lab/tree/book/one.ipynb" in links
    assert page.locator(".admonition.warning mjx-container").count() == 1
    assert page.locator(".cell_output").inner_text().strip() == "42"


@pytest.mark.parametrize("code", ["1 / 0", "import warnings; warnings.warn('Mind')"])
def test_an_error_or_a_warning_in_a_notebook_fails_the_build(book, code, capfd):
    nbformat.write(notebook("# One", code), book / "one.ipynb")
    assert build("one", book=book) != 0
    assert ("ZeroDivisionError" if "/" in code else "stderr") in capfd.readouterr().err
