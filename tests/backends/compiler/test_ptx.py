"""What the text of the GPU's code, and the assembler's report, must show."""

import re

import pytest

from gpuacs.backends.gpu_kernels import listing_of
from gpuacs.backends.gpu_shapes import RESIDENT_WARPS, SINGLE
from gpuacs.backends.layout import KERNEL, WARP
from tests.emulator.fixtures import KERNELS, shared_cubins

REGISTERS = 65_536  # of a multiprocessor


@pytest.mark.parametrize(
    ("capability", "kernel"),
    [
        pytest.param(capability, kernel, id=f"{kernel.stage}-{kernel.threads}")
        for capability, kernels in KERNELS.items()
        for kernel in kernels
    ],
)
def test_the_engine_compiles_with_exact_arithmetic_and_assembles(capability, kernel):
    ptx, report = listing_of(cubin := shared_cubins(capability)[kernel])
    assert ".target sm_{}{}".format(*capability) in ptx
    assert re.findall(r"\.entry (\w+)", ptx) == [KERNEL]
    assert ptx.count("%globaltimer") == 2
    assert not re.search(r"\.approx|\.ftz|\b(fma|mad)\.[a-z.]*f(32|64)", ptx)
    arithmetic = set(re.findall(r"\b(?:add|sub|mul|div|sqrt|rcp)\.[a-z.]*f(?:32|64)", ptx))
    assert all(".rn." in instruction for instruction in arithmetic)
    assert int(re.search(r"Used (\d+) registers", report)[1]) * WARP * RESIDENT_WARPS <= REGISTERS
    assert cubin.startswith(b"\x7fELF")
    assert KERNEL.encode() in cubin
    if kernel.stage == "advance":
        assert {"mul.rn.f32", "div.rn.f32"} <= arithmetic
        assert ptx.count("ld.global") > 500  # not through generic addresses
    if kernel.threads == SINGLE:
        assert not re.search(r"bar\.sync|shfl|redux|atom\.|\.shared", ptx)
    elif kernel.stage == "advance":
        assert "bar.sync" in ptx
        assert "shfl.sync" in ptx
        assert ("redux.sync" in ptx) == (capability >= (8, 0))
        assert ptx.count("ld.shared") > 500
