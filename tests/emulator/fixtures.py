"""The emulated GPU for tests, and the few kernels that they all share.

A kernel takes about a minute to compile. One with more parts serves every batch that needs fewer,
so tests that keep to these parts compile nothing further.
"""

import fcntl
import shutil
import sys
from importlib import metadata

import pytest

from gpuacs.backends import gpu
from gpuacs.backends.cache import cache_folder
from gpuacs.backends.gpu_kernels import MEASURE, SET_UP, cubins, listing_of, loop_kernel
from gpuacs.backends.gpu_shapes import NARROW, SINGLE, WIDE
from gpuacs.engine.parts import ALL, USERS, Part
from tests.emulator.device import Device, library_of
from tests.emulator.stand_in import cupy
from tests.policies.examples import PLUGIN

NEW, OLD = (9, 0), (7, 5)  # the old one lacks the instruction for a warp's maximum
IN_A_WARP = loop_kernel(ALL, NARROW)
IN_A_THREAD = loop_kernel(Part.AHP_PUBLISHED, SINGLE)
IN_MANY_WARPS = loop_kernel(
    USERS | Part.OWN_VIEWS | Part.PRIORITIES | Part.AHP_PUBLISHED, WIDE, PLUGIN
)
KERNELS = {NEW: [IN_A_WARP, IN_A_THREAD, SET_UP, MEASURE], OLD: [IN_MANY_WARPS]}


def need_gcc():
    if not shutil.which("gcc") or sys.platform != "linux":
        pytest.skip("the emulator needs Linux and gcc")


def shared_cubins(capability):
    """Return the shared kernels for a GPU. Only one of pytest's workers compiles them."""
    try:
        metadata.version("numba-cuda")
    except metadata.PackageNotFoundError:
        pytest.skip("needs the cuda12 or cuda13 extra, though not a GPU")
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / "tests-sm_{}{}.lock".format(*capability)).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        found = cubins(KERNELS[capability], capability)
        for cubin in found if shutil.which("gcc") else ():
            library_of(listing_of(cubin).ptx)
    return dict(zip(KERNELS[capability], found, strict=True))


@pytest.fixture
def device(monkeypatch):
    """An emulated GPU, which `backends.gpu` finds in place of a real one."""
    need_gcc()
    shared_cubins(NEW)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(cupy, "device", Device())
    monkeypatch.setattr(gpu, "LOADED", {})
    gpu.cupy_module.cache_clear()
    yield cupy.device
    gpu.cupy_module.cache_clear()


@pytest.fixture
def old_device(device):
    """One that runs `IN_MANY_WARPS`. It borrows the kernels of the other two stages."""
    shared_cubins(OLD)
    gpu.load([SET_UP, MEASURE])
    device.capability = "{}{}".format(*OLD)
    return device
