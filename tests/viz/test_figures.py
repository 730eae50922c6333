import matplotlib.pyplot as plt
import numpy as np
import pytest
from bs4 import BeautifulSoup
from sklearn.neighbors import NearestNeighbors

from osrlib import viz

HOSTILE = '"><script>alert(1)</script> $\\frac$ &amp;'


def test_every_figure_is_shown_with_its_alt_text_and_closed(monkeypatch):
    shown, before = [], plt.get_fignums()
    monkeypatch.setattr("IPython.display.display", shown.append)
    rng = np.random.default_rng(0)
    new = np.arange(20) > 14
    for figure in (
        viz.image_grid(rng.random((3, 1, 8, 8)), ["$x^$", 1, 2], columns=2),
        viz.image_grid({"$x^$": rng.random((2, 8, 8, 3))}),
        viz.training_curves({"loss": [2, 1], "val_accuracy": [0.5, 0.9]}),
        viz.score_histograms(new, rng.random(20), threshold=0.5, scale="log"),
        viz.latent_map(rng.random((20, 2)), np.where(new, "unknown", HOSTILE)),
    ):
        viz.show(figure, alt=HOSTILE)
    assert [BeautifulSoup(s.html, "html.parser").img["alt"] for s in shown] == [HOSTILE] * 5
    assert plt.get_fignums() == before


def test_each_histogram_sums_to_its_whole_group():
    figure = viz.score_histograms(np.arange(50) < 10, np.arange(50) ** 2 + 1, scale="log")
    assert [p.get_data().values.sum() for p in figure.axes[0].patches] == pytest.approx([100, 100])
    plt.close(figure)


def test_table_keeps_text_as_text():
    html = viz.table({HOSTILE: {HOSTILE: np.float32(0.25)}, "b": {"n": 3}}, index="name").html
    rows = BeautifulSoup(html, "html.parser")("tr")
    cells = [[cell.text for cell in row.children] for row in rows]
    assert cells == [["name", HOSTILE, "n"], [HOSTILE, "0.250", ""], ["b", "", "3"]]


def test_class_colors_are_stable_and_set_unknown_apart():
    assert viz.class_colors([3, -1]) == [viz.CLASSES[3], viz.UNKNOWN]
    assert viz.class_colors(["z", "unknown", "a"]) == [viz.CLASSES[1], viz.UNKNOWN, viz.CLASSES[0]]


def test_embedding_keeps_clusters_together():
    labels = np.arange(45) % 3
    at = viz.embed(
        np.random.default_rng(0).normal(size=(45, 8)) + 20 * np.eye(8)[labels], method="tsne"
    )
    assert (labels[NearestNeighbors(n_neighbors=1).fit(at).kneighbors()[1][:, 0]] == labels).all()
