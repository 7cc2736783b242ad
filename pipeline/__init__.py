"""Sweeps and tuning, run on Ray and tracked in MLflow. `__all__` is the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.sweeping import SweepResult, sweep
    from pipeline.tuning.tuner import TuneResult, tune

__all__ = ["SweepResult", "TuneResult", "sweep", "tune"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `gpuacs run` starts without loading what sweeps need."""
    if name in __all__:
        module = "sweeping" if name in ("SweepResult", "sweep") else "tuning.tuner"
        return getattr(import_module(f"pipeline.{module}"), name)
    raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
