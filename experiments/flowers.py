"""A small folder of photographs: both models on pretrained features, beside two plain baselines."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import osrlib
from experiments.tables import Run
from osrlib.data import ImageFolder
from osrlib.features import PretrainedFeatures


def load(run: Run, root: Path | None, download: bool) -> ImageFolder:
    return osrlib.data.load_image_folder((root or Path()) / run.data)


def execute(run: Run, folder: ImageFolder, *, checkpoint: Path, device: Any) -> dict[str, Any]:
    """8 kinds are known. The last 10 photographs of every kind are the test set."""
    start = time.perf_counter()
    backbone = PretrainedFeatures(
        cache=None if run.seed == 0 else "~/.cache/osrlib/features", device=device
    )
    X, (_, y) = backbone.transform(folder.X), np.unique(folder.y, return_inverse=True)
    seconds = {"features": time.perf_counter() - start} if run.seed == 0 else {}
    known = np.isin(y, np.random.default_rng(run.split).permutation(y.max() + 1)[:8])
    test = np.zeros(len(y), dtype=bool)
    for label in np.unique(y):
        test[np.flatnonzero(y == label)[-10:]] = True
    X_train, y_train, X_test = X[known & ~test], y[known & ~test], X[test]

    outputs, settings = {}, {"backbone": backbone.backbone}
    for name, kind in [("cvaecaposr", osrlib.CVAECapOSR), ("gate", osrlib.BoundaryGate)]:
        start = time.perf_counter()
        model = kind(preset=run.preset, random_state=run.seed, device=device).fit(X_train, y_train)
        outputs[name] = model.unknown_score(X_test), model.predict(X_test, reject=False)
        seconds[name] = time.perf_counter() - start
    trained = np.delete(X_train, model.held_out_, 0), np.delete(y_train, model.held_out_)
    neighbour = KNeighborsClassifier(1, metric="cosine").fit(*trained)
    outputs["nearest neighbour"] = neighbour.kneighbors(X_test)[0][:, 0], neighbour.predict(X_test)
    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(*trained)
    outputs["logistic regression"] = (
        -logistic.predict_proba(X_test).max(1),
        logistic.predict(X_test),
    )
    results = {
        name: {
            "auroc": osrlib.metrics.auroc(~known[test], score),
            "accuracy": np.mean((best == y[test])[known[test]]),
        }
        for name, (score, best) in outputs.items()
    }
    return {"settings": settings, "metrics": results, "seconds_by_part": seconds}
