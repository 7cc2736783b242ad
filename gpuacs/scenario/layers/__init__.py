"""Settings in layers (a file, a variant, options), where a later layer overrides an earlier one."""

from gpuacs.scenario.layers.inheritance import outdates
from gpuacs.scenario.layers.keys import DISPATCH, FILE, TRACE, WEIGHTS, Key, Layer, starts_with
from gpuacs.scenario.layers.reading import layer_of, layer_of_options, leaves
from gpuacs.scenario.layers.resolving import resolve

__all__ = [
    "DISPATCH",
    "FILE",
    "TRACE",
    "WEIGHTS",
    "Key",
    "Layer",
    "layer_of",
    "layer_of_options",
    "leaves",
    "outdates",
    "resolve",
    "starts_with",
]
