"""Try an estimator on your own data, and get the findings as one HTML file."""

import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path, PurePath
from string import Template
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from osrlib import metrics, viz
from osrlib._attributes import attribute_rows
from osrlib._files import PathLike
from osrlib._inputs import check_labels
from osrlib.viz.encode import pixels, thumbnail
from osrlib.viz.output import asset
from osrlib.viz.threshold import MAP_POINTS
from osrlib.zeroshot import GatedZeroShot

__all__ = ["Report", "report"]

_MISTAKES = 12  # shown of each kind
_MEANINGS = {
    "AUROC": "The chance that an unknown sample scores above a known one. Guessing gives 0.5.",
    "closed-set accuracy": "Known samples named correctly when rejecting is not allowed.",
    "known accepted": "Known samples that the model's threshold lets in.",
    "unknown rejected": "Unknown samples that it turns away.",
    "FPR at 95% TPR": "Unknown samples let in by a threshold that lets in 95% of the known ones.",
    "macro-F1": "F1 averaged over the known classes and unknown, at the model's threshold.",
    "OSCR": "Like AUROC, but a known sample counts only if it is also named correctly.",
    "ts": "Accuracy on the held-out classes, named from their attributes, averaged by class.",
    "tr": "Accuracy on the known classes, averaged by class.",
    "H": "The harmonic mean of ts and tr.",
}


@dataclass(frozen=True)
class Report:
    """What `report` found.

    Attributes:
        metrics: Each measure by name, such as ``"AUROC"`` and ``"closed-set accuracy"``.
        path: The HTML file.
        unknown_classes: The classes that were held out.
        model: The fitted copy of the estimator. It has seen neither those nor the test samples.
        test_rows: The rows of ``X`` that were tested.
    """

    metrics: dict[str, float]
    path: Path
    unknown_classes: list[Any]
    model: Any = field(repr=False)
    test_rows: np.ndarray = field(repr=False)


def report(
    estimator: Any,
    X: Any,
    y: Any,
    path: PathLike,
    *,
    unknown_classes: Sequence[Any] | None = None,
    test_fraction: float = 0.3,
    images: Any = None,
    names: Sequence[Any] | None = None,
    class_names: Sequence[str] | None = None,
    random_state: int | None = 0,
) -> Report:
    """Hold out some classes and samples, fit a copy of ``estimator`` on the rest, and test it.

    The page holds the metrics, a threshold explorer with a t-SNE map of the latent space, and the
    worst mistakes. It needs no network, and replaces ``path`` only once it is complete.

    Args:
        estimator: An open-set estimator, a `GatedZeroShot`, or a Pipeline that ends in one.
        X: Images or features.
        y: Their labels.
        path: The HTML file to write.
        unknown_classes: Labels to leave out of training. Default: a third, chosen at random.
        test_fraction: The share of every class that is tested.
        images: A picture for each sample. Default: ``X``, if that holds images.
        names: A name or a path for each sample. Of a path, only the last two parts are shown.
        class_names: What to call integer labels, by position.
        random_state: Seeds the split and the map. The estimator keeps its own seed.
    """
    labels, final = check_labels(y, len(X)), estimator
    while isinstance(final, Pipeline):
        final = final[-1]
    if not hasattr(final, "unknown_score"):
        raise TypeError(
            f"{type(final).__name__} has no unknown_score. Pass an open-set estimator, such as "
            "osrlib.CVAECapOSR(), or a Pipeline that ends in one."
        )
    if images is None and np.ndim(X[:1]) > 2:
        images = X
    for name, values in {"images": images, "names": names}.items():
        if values is not None and len(values) != len(labels):
            raise ValueError(f"{name} has {len(values)} entries for {len(labels)} samples.")
    if images is not None:
        pixels(images[0])  # everything that can be refused is refused before training
    if isinstance(final, GatedZeroShot) and final.attributes is not None:
        attribute_rows(final.attributes, np.unique(labels))
    every_name = [f"sample {i}" for i in range(len(labels))] if names is None else list(names)
    spelling: dict[Any, str] = {}
    if class_names is not None and labels.dtype.kind != "U":
        spelling = dict(enumerate(map(str, class_names)))
    rng = np.random.default_rng(random_state)
    held_out, train, test = _split(labels, unknown_classes, test_fraction, rng)
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder. Name a file, such as report.html.")
    target.parent.mkdir(parents=True, exist_ok=True)

    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("w", encoding="utf-8", errors="replace") as file:
            model = clone(estimator).fit(_safe_indexing(X, train), labels[train])
            trial = _Trial(model, _safe_indexing(X, test), labels[test], held_out)
            pictures = None if images is None else [images[row] for row in test]
            titles = [_short(every_name[row]) for row in test]
            file.write(_page(trial, len(train), pictures, titles, spelling, rng))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return Report(trial.metrics, target, held_out.tolist(), model, test)


def _short(name: Any) -> str:
    return "/".join(name.parts[-2:]) if isinstance(name, PurePath) else str(name)


def _split(
    labels: np.ndarray, unknown: Sequence[Any] | None, fraction: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The held-out classes, the training rows and the test rows."""
    classes = np.unique(labels)
    if not 0 < fraction < 1:
        raise ValueError(f"test_fraction must lie between 0 and 1, got {fraction}.")
    if unknown is None:
        unknown = rng.permutation(classes)[: max(1, len(classes) // 3)].tolist()
    wanted: list[Any] = [unknown] if np.isscalar(unknown) else list(unknown)
    if missing := [label for label in wanted if label not in classes.tolist()]:
        raise ValueError(f"unknown_classes names {missing[0]!r}, but y has {classes.tolist()}.")
    held_out = classes[np.isin(classes, wanted)]
    if not 1 <= len(held_out) <= len(classes) - 2:
        raise ValueError(
            f"A report needs two known classes and an unknown one, but y has {len(classes)} "
            f"classes and {len(held_out)} would be held out."
        )
    is_test = np.zeros(len(labels), dtype=bool)
    for label in classes.tolist():
        rows = rng.permutation(np.flatnonzero(labels == label))
        count = max(1, round(fraction * len(rows)))
        if label not in held_out and len(rows) - count < 3:
            raise ValueError(
                f"Class {label!r} has {len(rows)} sample(s), too few to test {count} and keep 3 "
                "for training. Add samples, drop the class or put it in unknown_classes."
            )
        is_test[rows[:count]] = True
    return held_out, np.flatnonzero(~is_test & ~np.isin(labels, held_out)), np.flatnonzero(is_test)


class _Trial:
    """A fitted model's answers on the test samples."""

    def __init__(self, model: Any, X: Any, y: np.ndarray, held_out: np.ndarray) -> None:
        while isinstance(model, Pipeline):  # its features are computed once, not for each question
            X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
        gate = getattr(model, "gate_", model)
        self.model, self.y, self.unknown = model, y, np.isin(y, held_out)
        self.score, self.threshold = np.asarray(gate.unknown_score(X)), float(gate.threshold_)
        self.rejected = self.score > self.threshold
        self.guess = np.asarray(gate.predict(X, reject=False))
        self.latents = np.asarray(gate.transform(X)) if hasattr(gate, "transform") else None
        right = self.guess == y
        number = {label: i for i, label in enumerate(np.unique(y).tolist())}
        truth, best = ([number[label] for label in a.tolist()] for a in (y, self.guess))
        self.metrics = {
            "AUROC": metrics.auroc(self.unknown, self.score),
            "closed-set accuracy": float(right[~self.unknown].mean()),
            "known accepted": float(np.mean(~self.rejected[~self.unknown])),
            "unknown rejected": float(np.mean(self.rejected[self.unknown])),
            "FPR at 95% TPR": metrics.fpr_at_tpr(self.unknown, self.score),
            "macro-F1": metrics.macro_f1(
                np.where(self.unknown, -1, truth), np.where(self.rejected, -1, best)
            ),
            "OSCR": metrics.oscr(self.unknown, self.score, right),
        }
        self.named = None  # a zero-shot model's final answers
        if isinstance(model, GatedZeroShot):
            # The attribute table may spell a held-out class otherwise than y does.
            ours = attribute_rows(model.attributes, np.unique(y))[1]
            respell = dict(zip(model.classes_.tolist(), ours.tolist(), strict=True))
            self.named = np.array([respell[label] for label in model.predict(X).tolist()])
            self.metrics |= metrics.zero_shot_scores(y, self.named, held_out)


def _page(
    trial: _Trial,
    n_train: int,
    pictures: list[Any] | None,
    titles: list[str],
    spelling: dict[Any, str],
    rng: np.random.Generator,
) -> str:
    def spell(labels: np.ndarray) -> np.ndarray:
        return np.array([spelling.get(label, str(label)) for label in labels.tolist()])

    new, score, rejected = trial.unknown, trial.score, trial.rejected
    truth, guess = spell(trial.y), spell(trial.guess)
    embedding = None
    if trial.latents is not None and len(score) >= 4 and trial.latents.shape[1] >= 2:
        rows = rng.permutation(len(score))[:MAP_POINTS]
        if np.ptp(trial.latents[rows], axis=0).any():
            embedding = np.full((len(score), 2), np.nan)
            seed = int(rng.integers(2**31))
            embedding[rows] = viz.embed(trial.latents[rows], method="tsne", random_state=seed)
    explorer = viz.threshold_explorer(
        new, score, trial.threshold, images=pictures, embedding=embedding, classes=truth,
        names=[f"{label}\n{title}" for label, title in zip(truth, titles, strict=True)],
    )  # fmt: skip

    surest = np.argsort(score, kind="stable")
    wrong = ~new & ~rejected & (trial.guess != trial.y)
    kinds = [  # a title, which samples, the worst first, and the answers to show
        ("Unknown, but accepted", new & ~rejected, surest, guess),
        ("Known, but rejected", ~new & rejected, surest[::-1], np.full(len(score), "unknown")),
        ("Known and accepted, but misnamed", wrong, surest, guess),
    ]
    if trial.named is not None:
        wrong = new & rejected & (trial.named != trial.y)
        kinds.append(
            ("Unknown and rejected, but misnamed", wrong, surest[::-1], spell(trial.named))
        )
    mistakes = ""
    for title, chosen, order, answer in kinds:
        mistakes += f"<h3>{title}: {chosen.sum()}</h3><div class=mistakes>"
        for i in order[chosen[order]][:_MISTAKES]:
            alt = escape(f"A sample of {truth[i]}")
            picture = (
                "" if pictures is None else f'<img alt="{alt}" src="{thumbnail(pictures[i])}">'
            )
            mistakes += (
                f"<figure>{picture}<figcaption><b>{escape(truth[i])}</b> → {escape(answer[i])}"
                f"<small>{escape(titles[i])}<br>score {score[i]:.4g}</small></figcaption></figure>"
            )
        mistakes += "</div>"

    measures = {k: {"value": v, "meaning": _MEANINGS[k]} for k, v in trial.metrics.items()}
    classes = {
        label: {
            "role": "unknown" if new[truth == label].any() else "known",
            "tested": int(np.sum(truth == label)),
            "rejected": f"{rejected[truth == label].mean():.0%}",
            "mostly taken for": Counter(guess[truth == label].tolist()).most_common(1)[0][0],
        }
        for label in dict.fromkeys(spell(np.unique(trial.y)).tolist())
    }
    stopped = getattr(getattr(trial.model, "gate_", trial.model), "interrupted_", False)
    return Template(asset("report.html")).substitute(
        model=escape(type(trial.model).__name__),
        trained=f"{n_train:,}",
        stopped=" <b>Its training was interrupted.</b>" if stopped else "",
        known=f"{np.sum(~new):,}",
        unknown=f"{new.sum():,}",
        held_out=escape(", ".join(spell(np.unique(trial.y[new])))),
        measures=viz.table(measures, index="measure").html,
        threshold=f"{trial.threshold:.5g}",
        explorer=explorer.to_html(),
        mistakes=mistakes,
        classes=viz.table(classes, index="class").html,
    )
