"""What can be known of the GPU's code without a GPU."""

import re
from importlib import import_module, metadata

import pytest

from gpuacs.backends import gpu
from gpuacs.backends.layout import KERNEL
from gpuacs.engine.parts import ALL, Part
from tests.policies.examples import PLUGIN


@pytest.fixture(scope="module")
def compiler():
    try:
        metadata.version("numba-cuda")
    except metadata.PackageNotFoundError:
        pytest.skip("needs the cuda12 or cuda13 extra, though not a GPU")
    return import_module("gpuacs.backends.compiler.gpu")


@pytest.mark.parametrize(
    ("capability", "parts", "threads"),
    [((7, 5), Part.OWN | Part.OWN_VIEWS, gpu.WIDE), ((9, 0), ALL, gpu.NARROW)],
    ids=["common", "all"],
)
def test_the_engine_compiles_with_exact_arithmetic_and_assembles(
    compiler, capability, parts, threads
):
    ptx = compiler.ptx(capability, gpu.kernel_parts(parts, PLUGIN), threads, PLUGIN)
    assert ".target sm_{}{}".format(*capability) in ptx
    assert re.findall(r"\.entry (\w+)", ptx) == [KERNEL]
    assert "bar.sync" in ptx
    assert "shfl.sync" in ptx
    assert ("redux.sync" in ptx) == (capability >= (8, 0))
    assert ptx.count("%globaltimer") == 2
    assert ptx.count("ld.shared") > 500 < ptx.count("ld.global")  # not through generic addresses
    assert not re.search(r"\.approx|\.ftz|\b(fma|mad)\.[a-z.]*f(32|64)", ptx)
    arithmetic = set(re.findall(r"\b(?:add|sub|mul|div|sqrt|rcp)\.[a-z.]*f(?:32|64)", ptx))
    assert {"mul.rn.f32", "div.rn.f32"} <= arithmetic
    assert all(".rn." in instruction for instruction in arithmetic)
    cubin, report = compiler.assemble(ptx, capability)
    assert int(re.search(r"Used (\d+) registers", report)[1]) <= compiler.MAX_REGISTERS
    assert cubin.startswith(b"\x7fELF")
    assert KERNEL.encode() in cubin
