"""The three stages of a run, which a back end calls in this order. Importing it finds every hook.

Each takes the world and a number of steps, which only `advance` uses. It is called until the run
is done.
"""

from gpuacs.engine.learning import episodes as episodes  # no stage calls its hooks
from gpuacs.engine.loop import advance
from gpuacs.engine.measure.totals import measure
from gpuacs.engine.setup.requests import set_up

__all__ = ["STAGES", "advance", "measure", "set_up"]
STAGES = set_up, advance, measure
