"""The emulated GPU: its memory, and kernels that are compiled from PTX and launched on it."""

import ctypes
import hashlib
import mmap
import subprocess
import tempfile
import threading
import weakref
from collections import Counter
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from gpuacs.backends.cache import cache_folder
from tests.emulator.translate import MODULE_AREA, OFFSET_BITS, translate

HERE = Path(__file__).parent
SOURCES = ["instructions.py", "translate.py", "runtime.h", "runtime.c"]
GCC = "gcc -fPIC -fvisibility=hidden -fwrapv -fno-strict-aliasing -ffp-contract=off"
BUILT_IN_AREAS = ["no allocation", "shared memory", "local memory", "the module's variables"]
COUNTS = ["instructions", "issued", "alone", "barriers"]
UNINITIALISED = 0xA5
LAUNCHING = threading.Lock()  # the runtime's state is static


class KernelError(RuntimeError):
    """A kernel did something that is wrong or undefined on a GPU."""


class Launch(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("blocks", "threads", "backwards", "arguments")),
        *((name, ctypes.c_uint64) for name in ("areas", "area_count", "epoch", *COUNTS)),
        ("fault_address", ctypes.c_uint64),
        ("fault", ctypes.c_char * 256),
    )


def built(name, code, build):
    """Return the path of a file in the cache. If it is missing, `build` writes it from this C."""
    sources = b"".join((HERE / each).read_bytes() for each in SOURCES)
    key = hashlib.sha256(sources + code.encode()).hexdigest()[:32]
    path = cache_folder() / "emulator" / f"{key}-{name}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            build(Path(folder, name))
            Path(folder, name).replace(path)
    return path


def gcc(*arguments, code=None):
    subprocess.run([*GCC.split(), f"-I{HERE}", *arguments], input=code, text=True, check=True)


@cache
def library_of(ptx):
    """Compile a kernel. It is not optimised, which would take minutes, but the runtime is."""
    runtime = built("runtime.o", "", lambda path: gcc("-O3", "-c", HERE / "runtime.c", "-o", path))

    def build(path):
        gcc("-shared", "-w", runtime, "-xc", "-", "-lm", "-o", path, code=translate(ptx))

    return ctypes.CDLL(str(built("kernel.so", ptx, build)))


class Allocation:
    """Some of the device's memory. Its address is a number that means nothing on the host."""

    def __init__(self, size, number):
        self.bytes = np.full(size, UNINITIALISED, np.uint8)
        self.address, self.histories = number << OFFSET_BITS, None

    def area(self, history_bytes):
        """Return it as the runtime's `Area`. Its histories take memory only as they are used."""
        if self.histories is None:
            size = (len(self.bytes) // 8 + 1) * history_bytes
            self.histories = np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), np.uint8)
        return self.bytes.ctypes.data, len(self.bytes), self.histories.ctypes.data


class Device:
    """An emulated GPU.

    `counts` sums over its launches:
        instructions   those that all threads executed
        issued         the least that the warps must issue for them
        alone          those that a block's first thread executed while all others waited
        barriers       those that blocks passed
    """

    def __init__(self):
        self.capability, self.multiprocessors, self.memory_bytes = "90", 2, 2**30
        self.backwards = False  # the order in which blocks and their threads take turns
        self.counts, self.epoch = Counter(), 0
        self.allocations = weakref.WeakValueDictionary()

    @property
    def free_bytes(self):
        return self.memory_bytes - sum(len(each.bytes) for each in self.allocations.values())

    def allocate(self, size):
        if size > self.free_bytes:
            raise MemoryError(f"the emulated GPU has no {size:,} bytes free")
        number = next(each for each in count(MODULE_AREA + 1) if each not in self.allocations)
        self.allocations[number] = allocation = Allocation(size, number)
        return allocation

    @property
    def first_part(self):
        """The number of the area after the last allocation's."""
        return max(self.allocations, default=MODULE_AREA) + 1

    def areas(self, history_bytes, first_part, starts, sizes):
        """Return the runtime's areas: the allocations, and then the parts of them."""
        areas = np.zeros((first_part, 3), np.int64)
        for number, allocation in self.allocations.items():
            areas[number] = allocation.area(history_bytes)
        whole, offsets = areas[starts >> OFFSET_BITS].T, starts % 2**OFFSET_BITS
        sizes = np.clip(whole[1] - offsets, 0, sizes)
        parts = whole[0] + offsets, sizes, whole[2] + offsets // 8 * history_bytes
        return np.concatenate([areas, np.column_stack(parts)])

    def launch(self, ptx, blocks, threads, arguments, arrays=None):
        """Run a kernel whose arguments are 64-bit numbers. Raises KernelError at its first fault.

        Each pointer that `arrays` lists may be used only within its own array.
        """
        library, arrays = library_of(ptx), arrays or Arrays.none()
        history_bytes = ctypes.c_uint64.in_dll(library, "history_bytes").value
        words, starts = np.array(arguments, np.int64), arrays.words[arrays.places]
        with LAUNCHING:
            first = self.first_part
            areas = self.areas(history_bytes, first, starts, arrays.sizes)
            launch = Launch(blocks, threads, self.backwards, words.ctypes.data)
            launch.areas, launch.area_count = areas.ctypes.data, len(areas)
            launch.epoch = self.epoch
            arrays.words[arrays.places] = np.arange(first, len(areas)) << OFFSET_BITS
            try:
                library.run_launch(ctypes.byref(launch))
            finally:
                arrays.words[arrays.places], self.epoch = starts, launch.epoch
        self.counts.update({name: getattr(launch, name) for name in COUNTS})
        if launch.fault:
            place = launch.fault_address and describe(launch.fault_address, first, arrays)
            raise KernelError(launch.fault.decode() + (f": {place}" if place else ""))


class Arrays:
    """Pointers in the device's memory, each to an array that is part of an allocation."""

    def __init__(self, words, places, sizes, name_of):
        self.words, self.places = words, places  # the pointers are `words[places]`
        self.sizes = sizes  # of their arrays, in bytes
        self.name_of = name_of  # given a place

    @classmethod
    def none(cls):
        return cls(*[np.zeros(0, np.int64)] * 3, None)


def describe(address, first_part, arrays):
    """Say which byte of what an address is. It may lie just before an area."""
    number = (address + 2 ** (OFFSET_BITS - 1)) >> OFFSET_BITS
    if number >= first_part + len(arrays.places):
        return f"address {address:#x}"
    if number >= first_part:
        name = arrays.name_of(arrays.places[number - first_part])
    else:
        name = BUILT_IN_AREAS[number] if number <= MODULE_AREA else "an allocation"
    return f"byte {address - (number << OFFSET_BITS)} of {name}"
