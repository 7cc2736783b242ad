"""Studies on Ray, tracked in MLflow. `__all__` is the whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.sweeping import SweepResult, sweep

__all__ = ["SweepResult", "sweep"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `gpuacs run` starts without loading what sweeps need."""
    if name in __all__:
        return getattr(import_module("pipeline.sweeping"), name)
    raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
