"""As much of CuPy as gpuacs uses, on the emulated GPU."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gpuacs.backends.gpu_kernels import listing_of
from tests.emulator.bounds import arrays_of
from tests.emulator.device import Device

__version__ = "emulated"
device = Device()
exact_sizes = None  # of the arrays of the batch that is to run, if a test knows them


class Array:
    """A contiguous array in the device's memory. The host reaches it only by copying."""

    def __init__(self, allocation, items):
        self.allocation, self.items = allocation, items
        self.shape, self.dtype, self.nbytes = items.shape, items.dtype, items.nbytes
        offset = items.ctypes.data - allocation.bytes.ctypes.data
        self.data = SimpleNamespace(ptr=allocation.address + offset)

    def __len__(self):
        return len(self.items)

    def __getitem__(self, span):
        assert isinstance(span, slice)
        assert span.step is None
        return Array(self.allocation, self.items[span])

    def get(self):
        return self.items.copy()

    def set(self, array):
        assert (array.dtype, array.shape) == (self.dtype, self.shape)  # CuPy converts neither
        self.items[...] = array


def empty(shape, dtype):
    allocation = device.allocate(int(np.prod(shape)) * np.dtype(dtype).itemsize)
    return Array(allocation, allocation.bytes.view(dtype).reshape(shape))


def zeros(shape, dtype):
    array = empty(shape, dtype)
    array.items[...] = 0
    return array


class RawModule:
    """Runs the PTX from which a cubin was assembled."""

    def __init__(self, path):
        self.ptx = listing_of(Path(path).read_bytes()).ptx

    def get_function(self, name):
        assert f".entry {name}(" in self.ptx
        return self.launch

    def launch(self, grid, block, arguments):
        (blocks,), (threads,) = grid, block
        arrays = arrays_of(arguments[0].items, exact_sizes)
        device.launch(self.ptx, blocks, threads, [each.data.ptr for each in arguments], arrays)


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0, free_all_blocks=lambda: None)


def nothing():
    """Do nothing, since a launch has ended when it returns."""


cuda = SimpleNamespace(
    Device=lambda: SimpleNamespace(
        compute_capability=device.capability,
        attributes={"MultiProcessorCount": device.multiprocessors},
        synchronize=nothing,
    ),
    Event=lambda block, disable_timing: SimpleNamespace(record=nothing, synchronize=nothing),
    runtime=SimpleNamespace(
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda _: {"name": b"Emulated GPU"},
        memGetInfo=lambda: (device.free_bytes, device.memory_bytes),
    ),
)
