"""What a record keeps of a detector's scores and of a latent space."""

from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from osrlib import metrics


def detection(is_unknown: np.ndarray, score: np.ndarray, threshold: float) -> dict[str, float]:
    """Known is the positive class: ``tpr`` and ``fpr`` are the shares accepted at ``threshold``."""
    return {
        "auroc": metrics.auroc(is_unknown, score),
        "fpr_at_95": metrics.fpr_at_tpr(is_unknown, score),
        "tpr": float(np.mean(score[~is_unknown] <= threshold)),
        "fpr": float(np.mean(score[is_unknown] <= threshold)),
    }


def quantiles(is_unknown: np.ndarray, score: np.ndarray) -> dict[str, np.ndarray]:
    """100 equally likely scores of each group: enough for a histogram, a ROC curve or a slider."""
    levels = (np.arange(100) + 0.5) / 100
    return {
        "known": np.quantile(score[~is_unknown], levels),
        "unknown": np.quantile(score[is_unknown], levels),
    }


def latent_map(model: Any, X: np.ndarray, y: np.ndarray, is_unknown: np.ndarray) -> dict[str, Any]:
    """t-SNE of up to 600 samples."""
    rows = np.random.default_rng(0).permutation(len(X))[:600]
    xy = TSNE(random_state=0).fit_transform(model.transform(X[rows]))
    return {"xy": xy.round(1), "y": y[rows], "is_unknown": is_unknown[rows].astype(int)}
