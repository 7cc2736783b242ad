"""Reading and dictating the metrics of a run's outcome."""

import numpy as np

from gpuacs.results.metrics import by_name


def metrics_of(outcome):
    return by_name(np.frombuffer(outcome.metrics))


def with_metrics(outcome, **metrics):
    seconds = metrics.pop("engine_seconds", outcome.engine_seconds)
    values = np.array([*(metrics_of(outcome) | metrics).values()], float)
    return outcome._replace(metrics=values.tobytes(), engine_seconds=seconds)
