"""One run of CVAECapOSR or of its baselines."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

import osrlib
from experiments import summaries
from experiments.tables import AUGMENTATION, CPU_SETTINGS, Run
from osrlib import metrics
from osrlib.data import OpenSetTask

Detectors = Callable[[np.ndarray], tuple[np.ndarray, dict[str, np.ndarray]]]
"""Samples -> the best class of each, and its unknown scores by name, in one pass."""


def load(run: Run, root: Path | None, download: bool) -> dict[str, OpenSetTask]:
    """The test sets that one trained model is scored on. Absent outlier sets are left out."""
    wanted: dict[str, tuple[str, int | None, str | None]] = {
        outliers or run.data: (run.data, run.split, outliers) for outliers in run.outliers or [None]
    }
    if run.data == "cifar+":
        wanted = {f"cifar+{n}/{s}": (f"cifar+{n}", s, None) for n in (10, 50) for s in range(5)}
    tasks, missing = {}, OSError()
    for name, (data, split, outliers) in wanted.items():
        try:
            tasks[name] = osrlib.data.open_set(
                data, split=split, root=root, outliers=outliers, download=download
            )
        except FileNotFoundError as error:
            missing = error
    if not tasks:
        raise missing
    return tasks


def capsule_detectors(model: osrlib.CVAECapOSR) -> Detectors:
    """The score of the paper and the two other choices of ``scoring``, from one model."""

    def scores(X: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        d = model.distances(X).astype(float) + 1e-12
        return model.classes_[d.argmin(1)], {
            "cvaecaposr": d.min(1),
            "distance_ratio": 1 - (1 / d).max(1) / (1 / d).sum(1),
            "distance_gap": d.min(1) - d.mean(1),
        }

    return scores


def baseline_detectors(model: osrlib.SoftmaxBaseline, X: np.ndarray, y: np.ndarray) -> Detectors:
    """Four scores from one classifier. The two that need fitting see only its training samples."""
    from pytorch_ood.detector import Mahalanobis, OpenMax

    def outputs(X: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        features, layer = torch.tensor(model.transform(X)), model.network_.classifier
        return features, layer(features.to(layer.weight.device)).detach().cpu()

    rows = np.delete(np.arange(len(X)), model.held_out_)[:10_000]
    index = torch.tensor(np.searchsorted(model.classes_, y[rows]))
    features, logits = outputs(X[rows])
    right = logits.argmax(1) == index
    openmax = OpenMax(None, alpha=min(10, len(model.classes_))).fit_logits(
        logits[right], index[right]
    )
    mahalanobis = Mahalanobis(None).fit_features(features, index)

    def scores(X: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        features, logits = outputs(X)
        return model.classes_[logits.argmax(1).numpy()], {
            "max-softmax": (1 - logits.double().softmax(1).amax(1)).numpy(),
            "max-logit": -logits.amax(1).numpy(),
            "openmax": openmax.predict_logits(logits).numpy(),
            "mahalanobis": mahalanobis.predict_features(features).numpy(),
        }

    return scores


def execute(run: Run, tasks: dict[str, OpenSetTask], **options: Any) -> dict[str, Any]:
    """Fit once, set each threshold on the held-out samples, and only then score the test sets."""
    settings = {"augmentation": AUGMENTATION[run.data]} if run.data in AUGMENTATION else {}
    settings |= (CPU_SETTINGS.get(run.data, {}) if run.preset == "cpu" else {}) | run.settings
    kind: Any = osrlib.CVAECapOSR if run.model == "cvaecaposr" else osrlib.SoftmaxBaseline
    first = next(iter(tasks.values()))
    X, y = first.X_train, first.y_train
    model = kind(preset=run.preset, settings=settings, random_state=run.seed, **options).fit(X, y)

    if isinstance(model, osrlib.SoftmaxBaseline):
        detect = baseline_detectors(model, X, y)
    else:
        detect = capsule_detectors(model)
    _, held_out = detect(X[model.held_out_])
    thresholds = {name: metrics.threshold_at(score) for name, score in held_out.items()}
    record: dict[str, Any] = {"settings": asdict(model.config_), "metrics": {}, "scores": {}}
    for test, task in tasks.items():
        unknown, (best, scores) = task.is_unknown, detect(task.X_test)
        record["metrics"][test] = results = {}
        for name, score in scores.items():
            predicted = np.where(score > thresholds[name], osrlib.UNKNOWN, best)
            results[name] = summaries.detection(unknown, score, thresholds[name]) | {
                "accuracy": np.mean((best == task.y_test)[~unknown]),
                "oscr": metrics.oscr(unknown, score, best == task.y_test),
                "macro_f1": metrics.macro_f1(task.y_test, predicted),
            }
            if run.table == "ablations":
                results[name]["auroc_by_openness"] = _by_openness(task, score)
            elif run.seed == 0 and task is first:
                record["scores"][f"{test}/{name}"] = summaries.quantiles(unknown, score)
    if run.draw:
        record["map"] = summaries.latent_map(model, first.X_test, first.y_test, first.is_unknown)
    return record


def _by_openness(task: OpenSetTask, score: np.ndarray) -> dict[str, float]:
    """The AUROC against more and more of the unknown classes."""
    classes, result = np.unique(task.y_test_original[task.is_unknown]), {}
    for n in (n for n in (1, 2, 4, 11, 18) if n <= len(classes)):
        rows = ~task.is_unknown | np.isin(task.y_test_original, classes[:n])
        openness = metrics.openness(len(task.known), n)
        result[f"{openness:.0%}"] = metrics.auroc(task.is_unknown[rows], score[rows])
    return result
