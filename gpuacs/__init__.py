"""A data-centre scheduling simulator. Start at `simulate`; `__all__` is the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuacs.errors import InputError
from gpuacs.memory import spare_addresses
from gpuacs.version import __version__ as __version__

if TYPE_CHECKING:
    from gpuacs.policies.functions import placement
    from gpuacs.results.result import Result
    from gpuacs.scenario.model import Scenario
    from gpuacs.simulation.simulate import simulate, simulate_many

__all__ = ["InputError", "Result", "Scenario", "placement", "simulate", "simulate_many"]

spare_addresses()


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that the engine loads without pydantic or Polars."""
    if name in __all__:
        module = "policies.functions" if name == "placement" else "simulation.simulate"
        return getattr(import_module(f"gpuacs.{module}"), name)
    raise AttributeError(f"module 'gpuacs' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
