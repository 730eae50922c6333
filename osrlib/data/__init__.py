"""Built-in tasks, benchmarks and users' own files."""

from osrlib.data.digits import load_digits, stroke_features, zero_shot
from osrlib.data.tasks import OpenSetTask, ZeroShotTask

__all__ = ["OpenSetTask", "ZeroShotTask", "load_digits", "stroke_features", "zero_shot"]
