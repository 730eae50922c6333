"""Records `osrlib.Detector()` beside simple rivals on real tasks, and variations of those tasks.

python -m experiments.suite suite --root FOLDER reads the tasks from a folder: see suite_tasks.py.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, StandardScaler

import osrlib
from experiments import provenance, suite_tasks
from experiments.suite_tasks import Split
from osrlib import metrics
from osrlib.detector.columns import Columns
from osrlib.scores.scaling import RobustScale

Answers = tuple[np.ndarray, float]  # each test sample's unknown score, and the threshold
Results = dict[str, dict[str, list[float]]]  # by method and measure, a value for each split
ACCEPT_RATE = 0.95
EXAMPLE_COUNTS = (0, 20, 100)
RARE_SIZES = (3, 6, 12)
LARGE_TABLES = ("intrusions", "shuttle", "nursery", "optdigits", "splice")
SMALL_TABLES = ("audiology", "autos", "iris", "wine", "zoo")
MANY_SPLITS = range(40)


def answers_of(model: Any, task: Split) -> Answers:
    model.fit(task.X, task.y)
    return model.unknown_score(task.X_test), model.threshold_


def detector(task: Split) -> Answers:
    return answers_of(osrlib.Detector(random_state=0), task)


def recognizer(task: Split) -> Answers:
    return answers_of(osrlib.Recognizer("precomputed", random_state=0), task)


def detector_around_forest(task: Split) -> Answers:
    forest = make_pipeline(usual_scaling(task), RandomForestClassifier(random_state=0))
    return answers_of(osrlib.Detector(forest, random_state=0), task)


def forest_alone(task: Split) -> Answers:
    """The same forest's max probability. It learns from every row, so it has no threshold."""
    forest = make_pipeline(usual_scaling(task), RandomForestClassifier(random_state=0))
    return -forest.fit(task.X, task.y).predict_proba(task.X_test).max(1), np.inf


def usual_scaling(task: Split) -> Any:
    """What a user would put before a rival: unit length, or standard and one-hot columns."""
    if not task.is_table:
        return Normalizer()
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    text = make_column_selector(dtype_exclude="number")
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    return make_column_transformer((one_hot, text), remainder=numbers)


def nearest_neighbour(task: Split) -> Answers:
    scaling = usual_scaling(task).fit(task.X)
    return _nearest(scaling.transform(task.X), scaling.transform(task.X_test))


def nearest_neighbour_with_our_scaling(task: Split) -> Answers:
    columns = Columns.fit(task.X, task.y)
    x = columns.transform(task.X)
    scale = RobustScale.fit(x, torch.tensor(task.y))
    return _nearest(scale.apply(x).numpy(), scale.apply(columns.transform(task.X_test)).numpy())


def _nearest(x: np.ndarray, x_test: np.ndarray) -> Answers:
    """The threshold comes from each training row's distance to its nearest other row."""
    search = NearestNeighbors(n_neighbors=1).fit(x)
    score = search.kneighbors(x_test)[0][:, 0]
    return score, np.quantile(search.kneighbors()[0], ACCEPT_RATE, method="higher")


def max_probability(task: Split) -> Answers:
    """Of a random forest on a table, and of a logistic regression on features."""
    scaling = usual_scaling(task).fit(task.X)
    X, X_held, y, _ = train_test_split(
        task.X, task.y, test_size=0.25, random_state=0, stratify=task.y
    )
    model = RandomForestClassifier(random_state=0) if task.is_table else LogisticRegression(C=30)
    model.fit(scaling.transform(X), y)

    def score(rows: Any) -> np.ndarray:
        return -model.predict_proba(scaling.transform(rows)).max(1)

    return score(task.X_test), np.quantile(score(X_held), ACCEPT_RATE, method="higher")


def methods_for(name: str) -> dict[str, Callable[[Split], Answers]]:
    methods: dict[str, Callable[[Split], Answers]] = {
        "detector": detector,
        "nearest neighbour": nearest_neighbour,
        "nearest neighbour, our scaling": nearest_neighbour_with_our_scaling,
        "max probability": max_probability,
    }
    if name in suite_tasks.FEATURES:
        methods["recognizer"] = recognizer
    elif name in suite_tasks.SUITE:
        methods["detector around a forest"] = detector_around_forest
        methods["the forest alone"] = forest_alone
    return methods


def compare(name: str, root: Path) -> Results:
    """Each method's figures on one task."""
    results: Results = {}
    for seed in suite_tasks.SPLITS:
        task = suite_tasks.split(name, root, seed)
        unknown = task.is_unknown
        for method, answer in methods_for(name).items():
            start = time.process_time()
            score, threshold = answer(task)
            figures = {
                "auroc": metrics.auroc(unknown, score),
                "rejected_at_95": 1 - metrics.fpr_at_tpr(unknown, score, tpr=ACCEPT_RATE),
                "seconds": time.process_time() - start,
            }
            if np.isfinite(threshold):
                figures["known_accepted"] = np.mean(score[~unknown] <= threshold)
                figures["unknown_rejected"] = np.mean(score[unknown] > threshold)
            _append(results, method, figures)
    return results


def teach(name: str, root: Path) -> Results:
    """`Detector()` with examples, which are training rows of half of the unknown classes."""
    results: Results = {}
    for seed in suite_tasks.SPLITS:
        task = suite_tasks.split(name, root, seed)
        rng = np.random.default_rng(seed)
        kinds = rng.permutation(np.unique(task.y_other))
        taught_kinds = kinds[: len(kinds) // 2]
        examples = rng.permutation(task.X_other[np.isin(task.y_other, taught_kinds)])
        is_taught = np.isin(task.y_test, taught_kinds)

        for count in EXAMPLE_COUNTS:
            X = np.concatenate([task.X, examples[:count]])
            y = np.concatenate([task.y, np.full(count, osrlib.UNKNOWN)])
            model = osrlib.Detector(random_state=0).fit(X, y)
            rejected = model.predict(task.X_test) == osrlib.UNKNOWN
            figures = {
                "known_accepted": 1 - rejected[~task.is_unknown].mean(),
                "taught_rejected": rejected[is_taught].mean(),
                "others_rejected": rejected[task.is_unknown & ~is_taught].mean(),
            }
            _append(results, str(count), figures)
    return results


def make_rare(name: str, root: Path) -> Results:
    """Cut the second largest known class to a few rows, and measure each kind of test row."""
    results: Results = {}
    for seed in suite_tasks.SPLITS:
        task = suite_tasks.split(name, root, seed)
        rare_class = np.argsort(np.bincount(task.y))[-2]
        rare_rows = np.flatnonzero(task.y == rare_class)
        is_rare = task.y_test == rare_class

        for size in (*RARE_SIZES, None):
            kept = task.y != rare_class
            kept[rare_rows[:size]] = True
            cut = replace(task, X=task.X[kept], y=task.y[kept])
            for method in (detector, detector_around_forest):
                score, threshold = method(cut)
                accepted = score <= threshold
                figures = {
                    "rare_accepted": accepted[is_rare].mean(),
                    "others_accepted": accepted[~is_rare & ~task.is_unknown].mean(),
                    "unknown_rejected": 1 - accepted[task.is_unknown].mean(),
                }
                _append(results, f"{method.__name__}, {size or 'all'} rows", figures)
    return results


def repeat(name: str, root: Path) -> Results:
    """`Detector()` on many splits of a small table, where one split's rate is largely luck."""
    results: Results = {}
    for seed in MANY_SPLITS:
        task = suite_tasks.split(name, root, seed)
        score, threshold = detector(task)
        figures = {
            "rows": len(task.y),
            "known_accepted": np.mean(score[~task.is_unknown] <= threshold),
        }
        _append(results, "detector", figures)
    return results


def _append(results: Results, method: str, figures: dict[str, Any]) -> None:
    for measure, value in figures.items():
        results.setdefault(method, {}).setdefault(measure, []).append(value)


# table: the function that measures a task, and the tasks
TABLES = {
    "suite": (compare, suite_tasks.SUITE),
    "further-tasks": (compare, suite_tasks.FURTHER),
    "last-tasks": (compare, suite_tasks.LAST),
    "examples": (teach, ("grocery", "banking77")),
    "rare-classes": (make_rare, LARGE_TABLES),
    "small-tables": (repeat, SMALL_TABLES),
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("tasks", nargs="*", help="by default, all the tasks of the table")
    parser.add_argument("--root", type=Path, required=True, help="the folder with the tasks")
    parser.add_argument("--out", type=Path, default=provenance.RECORDS, help="where records go")
    options = parser.parse_args(argv)

    measure, all_tasks = TABLES[options.table]
    for name in options.tasks or all_tasks:
        command = f"python -m experiments.suite {options.table} {name} --root DATA"
        record = provenance.about(name, command, seed=0)
        record["metrics"] = measure(name, options.root)
        provenance.write(options.out / options.table / f"{name}.json", record)


if __name__ == "__main__":
    main()
