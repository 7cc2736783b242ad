"""The bounds of a batch's arrays, which all lie in one allocation."""

import numpy as np

from gpuacs.backends.layout import array_fields, table_fields, word_of
from tests.emulator.device import Arrays


def sizes_in(worlds):
    """Return the bytes of each array of these worlds, laid out as their tables are."""
    sizes = np.zeros((len(worlds), len(table_fields())), np.int64)
    for word, field, _ in array_fields():
        sizes[:, word] = [field.value(world).nbytes for world in worlds]
    return sizes


def arrays_of(tables, exact_sizes=None):
    """Return the arrays to which a batch's tables point.

    A table has no sizes. Unless they are given, each array may reach as far as the next one.
    """
    fields = table_fields()
    is_array = np.array([field.is_array for field in fields]) & (tables != 0)
    if exact_sizes is None:
        starts = np.append(np.unique(tables[is_array]), 2**62)
        sizes = starts[np.searchsorted(starts, tables * is_array, "right")] - tables
    else:
        sizes = exact_sizes.copy()
    image_bytes = 8 * tables[:, word_of("scratch", "image_words")]
    for name in ("memory", "image"):  # the setup copies many arrays at once, through these two
        sizes[:, word_of("scratch", name)] = image_bytes

    def name_of(place):
        run, word = divmod(place, len(fields))
        return f"{'.'.join(fields[word].path)} in run {run}"

    return Arrays(tables.reshape(-1), np.flatnonzero(is_array), sizes[is_array], name_of)
