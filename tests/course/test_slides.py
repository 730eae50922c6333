"""The slides and quizzes: their sources, and their pages in a browser."""

import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from tests.book.conftest import browser, visit  # noqa: F401
from tools import slides
from tools.build_book import BOOK, html_folder

LECTURES = [f"lecture-{n}" for n in (1, 2, 3, 4)]
QUIZZES = ["open-set", "zero-shot", "in-practice"]

OVERFLOWING = """() => [...document.querySelectorAll(".slide, figure, div.math")]
    .filter((n) => n.scrollHeight > n.clientHeight + 4 || n.scrollWidth > n.clientWidth + 4)
    .map((n) => n.closest("section").querySelector("h1, h2").textContent)"""


def built(name):
    path = html_folder() / f"{name}.html"
    if not (html_folder() / "index.html").exists():
        pytest.skip("build the book first: python -m tools.build_book")
    return path


@pytest.fixture
def build(tmp_path):
    outputs = [
        new_output("display_data", {"text/plain": f"Figure: A {name}.", "text/html": f"<{name}>"})
        for name in ("cat", "dog")
    ]
    nbformat.write(new_notebook(cells=[new_code_cell(outputs=outputs)]), tmp_path / "one.ipynb")

    def run(text):
        (tmp_path / "talk.md").write_text(text)
        return slides.build(tmp_path, tmp_path, tmp_path)

    return run


def test_a_slide_shows_the_chapters_own_output(build, tmp_path):
    assert build("# Pets\nNotes:\nHello.\n---\n![A dog](one)\n\n$a_1 < b_1$\nNotes:\nWoof.") == 0
    page = (tmp_path / "slides" / "talk.html").read_text(encoding="utf-8")
    assert page.count("<section>") == 2 and "<figure><dog></figure>" in page
    assert r"\(a_1 &lt; b_1\)" in page and "<p>Woof.</p>\n</aside>" in page and "<cat>" not in page


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("![A bird](one)\nNotes:\nHm.", "0 outputs of one say 'A bird'"),
        ("![Figure](one)\nNotes:\nHm.", "2 outputs of one"),
        ("![A dog](two)\nNotes:\nHm.", "two has not been executed"),
        ("## Silent", "'## Silent' has no 'Notes:'"),
    ],
)
def test_a_missing_figure_or_note_fails_the_build(build, text, message, capsys):
    assert build(text) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", LECTURES)
def test_every_slide_fits_a_projector(visit, name):  # noqa: F811
    page = visit(built(f"slides/{name}"))
    page.set_viewport_size({"width": 1366, "height": 768})
    page.wait_for_function(f"({OVERFLOWING})().length === 0 || performance.now() > 8000")
    assert page.evaluate(OVERFLOWING) == []
    assert page.locator("figure").count() >= 5


def test_slides_turn_by_key_and_touch_and_show_their_notes(visit):  # noqa: F811
    page = visit(built("slides/lecture-1"))
    sections = page.locator("section")

    def at(number):
        top = sections.nth(number - 1).bounding_box()["y"]
        return abs(top) < 2 and page.locator("#position").inner_text().startswith(f"{number} /")

    page.keyboard.press("ArrowRight")
    assert at(2)
    page.locator("#next").tap()
    assert at(3)
    notes = sections.nth(2).locator("aside")
    assert notes.is_hidden()
    page.keyboard.press("n")
    assert notes.is_visible() and at(3)
    with page.expect_popup() as opened:
        page.keyboard.press("s")
    assert notes.locator("p").first.inner_text() in opened.value.inner_text("body")
    opened.value.keyboard.press("PageUp")
    assert at(2) and opened.value.inner_text("h2").startswith("2. ")


@pytest.mark.parametrize("name", QUIZZES)
def test_each_question_has_one_right_answer_and_explains_them_all(name):
    questions = (BOOK / "quizzes" / f"{name}.md").read_text(encoding="utf-8").split("\n## ")[1:]
    assert len(questions) >= 8
    for question in questions:
        answers = re.findall(r"(?s)answer( right|)\n\*\*(Right|No)\.\*\* (.{40,}?)\n:::", question)
        assert len(answers) == question.count("{dropdown}") >= 3
        verdicts = sorted(answer[:2] for answer in answers)
        assert verdicts == [("", "No")] * (len(answers) - 1) + [(" right", "Right")]


@pytest.mark.parametrize("name", QUIZZES)
def test_an_answer_gives_nothing_away_until_opened_by_key_or_touch(visit, name):  # noqa: F811
    page = visit(built(f"quizzes/{name}"), 390)
    looks = page.locator("details.answer > summary").evaluate_all(
        "all => all.map((n) => getComputedStyle(n).backgroundColor)"
    )
    assert len(set(looks)) == 1
    right, wrong = (page.locator(f".answer{kind}").first for kind in (".right", ":not(.right)"))
    assert right.get_by_text("Right.").is_hidden() and wrong.get_by_text("No.").is_hidden()
    right.locator("summary").press("Enter")
    wrong.locator("summary").tap()
    assert right.get_by_text("Right.").is_visible() and wrong.get_by_text("No.").is_visible()
