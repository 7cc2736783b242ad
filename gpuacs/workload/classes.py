"""Giving containers their classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuacs.engine.codes import NONE
from gpuacs.workload.generator import Random, Stream
from gpuacs.workload.table import Workload


def with_classes(workload: Workload, classes: Sequence[str], seed: int) -> Workload:
    """Each request draws one class, for all its containers that have none."""
    names = tuple(dict.fromkeys((*workload.class_names, *classes)))
    codes = np.array([names.index(name) for name in classes], np.int32)
    drawn = codes[Random(seed).integers(Stream.CLASS, workload.requests, 0, len(classes) - 1)]
    drawn = np.repeat(drawn, np.diff(workload.first_container))
    if workload.class_of is not None:
        drawn = np.where(workload.class_of == NONE, drawn, workload.class_of)
    return replace(workload, class_of=drawn, class_names=names)
