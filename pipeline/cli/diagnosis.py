"""What `gpuacs doctor` finds out about this machine, and its advice if a GPU cannot be used."""

import ctypes
import os
import platform
import sys
import tempfile
from dataclasses import dataclass
from importlib import metadata

from gpuacs.backends import cpu
from gpuacs.backends.cache import cache_folder
from gpuacs.backends.comparison import differing_field
from gpuacs.backends.machine import processor
from gpuacs.backends.samples import sample_worlds
from gpuacs.engine.stages import STAGES
from gpuacs.version import __version__

CUPY_BUILDS = {"cupy-cuda12x": 12, "cupy-cuda13x": 13, "cupy": 0}  # and the CUDA that each needs


@dataclass(frozen=True)
class Driver:
    """An NVIDIA driver, and the GPUs that it sees."""

    cuda: tuple[int, int]  # the newest version of CUDA that it supports
    devices: list[str]


def find_driver() -> Driver | None:
    """Query the NVIDIA driver directly, so that the answer depends on no installed package."""
    try:
        library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    version, count, names = ctypes.c_int(), ctypes.c_int(), []
    library.cuDriverGetVersion(ctypes.byref(version))
    if library.cuInit(0) == 0:
        library.cuDeviceGetCount(ctypes.byref(count))
    for device in range(count.value):
        name = ctypes.create_string_buffer(256)
        library.cuDeviceGetName(name, len(name), device)
        names.append(name.value.decode(errors="replace"))
    return Driver((version.value // 1000, version.value % 1000 // 10), names)


def installed(*names: str) -> dict[str, str]:
    """Return the version of each of these packages that is installed."""
    found = (next(iter(metadata.distributions(name=name)), None) for name in names)
    return {name: each.version for name, each in zip(names, found, strict=True) if each}


def listed(*names: str) -> str:
    return (
        ", ".join(f"{name} {version}" for name, version in installed(*names).items())
        or "not installed"
    )


def describe_cache() -> str:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return f"{folder} cannot be written ({error.strerror}): set GPUACS_CACHE_DIR"
    return f"{folder} (compiled engines: {len(list(folder.glob('*.bin')))})"


def inventory(driver: Driver | None) -> dict[str, str]:
    """Return the lines that describe this machine, by label."""
    return {
        "gpuacs": f"{__version__}, on Python {platform.python_version()}",
        "Processor": f"{processor()[0]}, {os.cpu_count()} cores",
        "CPU compiler": listed("numba", "llvmlite"),
        "Sweeps": listed("ray", "mlflow", "polars"),
        "Cache": describe_cache(),
        "Driver": "for CUDA {}.{}".format(*driver.cuda) if driver else "none found",
        "GPUs": ", ".join(driver.devices) if driver and driver.devices else "none found",
        "CuPy": listed(*CUPY_BUILDS),
        "GPU compiler": listed("numba-cuda", "cuda-toolkit"),
    }


def gpu_advice(driver: Driver | None, packages: dict[str, str]) -> str | None:
    """Return what to install or fix before a GPU can be used, or None if nothing is missing."""
    if not driver:
        return (
            "To use an NVIDIA GPU, install its driver, then gpuacs with its cuda12 or cuda13 extra."
        )
    if not driver.devices:
        return "The driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES."
    if driver.cuda[0] < 12:
        return "Update the NVIDIA driver: gpuacs needs one for CUDA 12 or later."
    install = f'pip install ".[cuda{min(driver.cuda[0], 13)}]" in a clone of gpuacs'
    builds = [name for name in CUPY_BUILDS if name in packages]
    if len(builds) > 1 or any(CUPY_BUILDS[name] > driver.cuda[0] for name in builds):
        return f"Run pip uninstall {' '.join(builds)}, and then {install}."
    return None if builds and "numba-cuda" in packages else f"Run {install}."


def cpu_test() -> str | None:
    """Run the engine compiled and as plain Python, and return the first difference, if any."""
    cpu.run(compiled := sample_worlds(requests=20))
    for run, world in enumerate(sample_worlds(requests=20)):
        for stage in STAGES:
            stage(world, sys.maxsize)
        if field := differing_field(world, compiled[run]):
            return f"as plain Python, run {run} differs from the compiled engine's in {field}"
    return None
