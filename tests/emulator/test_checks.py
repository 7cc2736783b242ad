"""The emulator catches a planted fault of each kind, and passes its harmless twin."""

import math
import struct

import numpy as np
import pytest

from tests.emulator.device import Arrays, Device, KernelError
from tests.emulator.fixtures import need_gcc

# Before the body: %r0 is the thread, %p0 is true in thread 0 and %p1 in thread 1, %rd0 is the
# address of 512 bytes of zeros, and %rd1 that of the thread's own 8 of them.
KERNEL = """
.version 8.8
.target sm_90
.address_size 64
.shared .align 8 .b8 common[64];
.const .align 4 .b8 primes[8] = {2, 0, 0, 0, 3};
.visible .entry tiny(.param .u64 memory)
{
    .local .align 8 .b8 own[16];
    .reg .pred %p<4>;
    .reg .b32 %r<4>;
    .reg .b64 %rd<4>;
    ld.param.u64 %rd0, [memory];
    mov.u32 %r0, %tid.x;
    setp.eq.s32 %p0, %r0, 0;
    setp.eq.s32 %p1, %r0, 1;
    mad.wide.u32 %rd1, %r0, 8, %rd0;
    BODY
    ret;
}
"""


def run(body, blocks=1, threads=32, backwards=False, array=None):
    """Return the device and the memory's words. `array` is an offset and a size, for word 0."""
    need_gcc()
    device = Device()
    device.backwards, memory = backwards, device.allocate(512)
    words, arrays = memory.bytes.view(np.int64), None
    words[:] = 0
    if array:
        words[0] = memory.address + array[0]
        arrays = Arrays(words, np.array([0]), np.array(array[1:]), lambda _: "the array")
    device.launch(KERNEL.replace("BODY", body), blocks, threads, [memory.address], arrays)
    return device, words


WRITE, READ = "@%p0 st.global.u32 [%rd0], 7;", "@%p1 ld.global.u32 %r1, [%rd0];"
ADD = "atom.global.add.u32 %r1, [%rd0], 1;"
SHUFFLE = "shfl.sync.bfly.b32 %r1|%p2, %r0, 1, 31, -1;"
FAULTS = {
    "past the end": ("ld.global.u32 %r1, [%rd0+512];", "out of bounds.*byte 512 of an allocation"),
    "before the start": ("@%p0 st.global.u8 [%rd0+-1], 0;", "write out of bounds.*byte -1 of"),
    "null": ("mov.u64 %rd2, 0; ld.global.u32 %r1, [%rd2+8];", "byte 8 of no allocation"),
    "past shared": ("ld.shared.u8 %r1, [common+64];", "out of bounds.*byte 64 of shared"),
    "past local": ("st.local.u64 [own+16], 0;", "out of bounds.*byte 16 of local"),
    "past a constant": ("ld.const.u32 %r1, [primes+8];", "byte 8 of the module's"),
    "global as shared": ("ld.shared.u32 %r1, [%rd0];", "wrong space"),
    "shared as global": ("cvta.shared.u64 %rd2, common; ld.global.u8 %r1, [%rd2];", "wrong space"),
    "misaligned": ("ld.global.u64 %rd2, [%rd0+4];", "misaligned access of 8"),
    "misaligned vector": ("ld.global.v2.u32 {%r1, %r2}, [%rd0+4];", "misaligned access of 8"),
    "skipped barrier": ("@!%p1 bar.sync 0;", "missed the barrier.*by ending.*thread 1 "),
    "two barriers": ("@%p0 bar.sync 0;\n@!%p0 bar.sync 0;", "missed the barrier.*elsewhere"),
    "skipped shuffle": (f"@!%p1 {SHUFFLE}\nbar.sync 0;", "missed the shuffle.*thread 1 "),
    "shuffle's mask": (SHUFFLE.replace("-1", "65535"), "mask 0xffff,"),
    "reduction's mask": ("redux.sync.max.s32 %r1, %r0, 1;", "mask 0x1,"),
    "write and read": (WRITE + READ, "race: a (read|write) after a (write|read)"),
    "write and write": ("st.global.u32 [%rd0], 7;", "race: a write after a write"),
    "one byte in common": (WRITE + "@%p1 ld.global.u8 %r1, [%rd0+3];", "race"),
    "a reader writes": ("ld.global.u32 %r1, [%rd0];" + WRITE, "race"),
    "atomic and read": (f"@%p0 {ADD}" + READ, "race.*atomic"),
    "in shared": ("@%p0 st.shared.u8 [common], 1; @%p1 ld.shared.u8 %r1, [common];", "race"),
    "across a shuffle": (WRITE + SHUFFLE + READ, "race"),
    "division by zero": ("div.s32 %r1, 1, %r0;", "division by zero.*thread 0 "),
    "trap": ("@%p1 trap;", "trap, at line 18 in thread 1 of block 0"),
}
HARMLESS = {
    "the last bytes": "ld.global.u32 %r1, [%rd0+508]; ld.shared.u8 %r1, [common+63];",
    "a barrier between": WRITE + "bar.sync 0;" + READ,
    "the next byte": WRITE + "@%p1 st.global.u8 [%rd0+4], 1; @%p1 ld.global.u16 %r1, [%rd0+6];",
    "a byte each": "cvt.u64.u32 %rd2, %r0; add.s64 %rd2, %rd2, %rd0; st.global.u8 [%rd2], 1;",
    "all read": "ld.global.u32 %r1, [%rd0];",
    "its own": "st.global.u64 [%rd1], 1; ld.global.u64 %rd2, [%rd1]; st.local.u64 [own], 0;",
}


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_caught_in_either_order_of_threads(name, backwards):
    body, message = FAULTS[name]
    with pytest.raises(KernelError, match=message):
        run(body, backwards=backwards)


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_kernel_runs_to_its_end(name):
    _, words = run(HARMLESS[name] + "bar.sync 0; st.global.u64 [%rd1], 5;")
    assert list(words) == [5] * 32 + [0] * 32


def test_blocks_race_whatever_their_barriers_unless_they_only_read_or_add():
    with pytest.raises(KernelError, match="race: a write after a write by another block"):
        run(WRITE + "bar.sync 0;", blocks=2)
    _, words = run(ADD + "ld.global.u32 %r1, [%rd0+4]; @%p0 st.shared.u8 [common], 1;", blocks=3)
    assert words[0] == 3 * 32


def test_warps_must_wait_at_the_same_barrier():
    body = "setp.lt.s32 %p2, %r0, 32; @%p2 bar.sync 0;\n@!%p2 bar.sync 0;"
    run(body, threads=32)
    with pytest.raises(KernelError, match=r"missed the barrier.*thread 32 "):
        run(body, threads=64)


@pytest.mark.parametrize("offset", [-4, 12, 200])
def test_a_pointer_keeps_to_its_own_array_within_an_allocation(offset):
    body = "ld.global.u64 %rd2, [%rd0]; @%p0 st.global.u32 [%rd2+{}], 7;"
    assert run(body.format(8), array=(128, 12))[1][17] == 7
    with pytest.raises(KernelError, match=rf"out of bounds.*byte {offset} of the array"):
        run(body.format(offset), array=(128, 12))


def test_instructions_are_counted_in_all_and_for_the_first_thread_alone():
    loop = "mov.u32 %r1, 0; again: add.s32 %r1, %r1, 1; setp.lt.s32 %p2, %r1, 10; @%p2 bra again;"
    device, _ = run(f"@!%p0 bra end; {loop} end: bar.sync 0;", threads=64)
    common, alone = 5 + 1 + 1 + 1, 1 + 3 * 10
    assert device.counts == {
        "instructions": 64 * common + alone,
        "issued": 2 * common + alone,
        "alone": alone,
        "barriers": 1,
    }


def test_the_lanes_of_each_warp_exchange_their_values():
    store = "st.global.v2.u32 [%rd1], {%r1, %r2};"
    _, words = run(SHUFFLE + "redux.sync.max.s32 %r2, %r0, -1;" + store, threads=64)
    assert words.view(np.int32).reshape(-1, 2).tolist() == [[t ^ 1, t | 31] for t in range(64)]


def double(value):
    return "0d" + struct.pack(">d", value).hex()


def test_instructions_give_what_the_ptx_manual_says_where_c_would_not():
    cases = {
        "shl.b64 %rd2, 1, 64;": 0,
        "shr.s64 %rd2, -8, 200;": -1,
        "shr.u64 %rd2, -1, 63;": 1,
        "mul.hi.u64 %rd2, -1, -1;": -2,
        "mul.wide.s32 %rd2, -65536, 65536;": -(2**32),
        f"div.s64 %rd2, {-(2**63)}, -1;": -(2**63),
        "rem.s64 %rd2, -7, 2;": -1,
        "bfe.s64 %rd2, 240, 4, 4;": -1,
        "bfe.u64 %rd2, 240, 4, 4;": 15,
        "bfi.b64 %rd2, 1, 255, 4, 4;": 31,
        "mov.b64 %rd2, {1, 2};": 1 + (2 << 32),
        "ld.const.s32 %rd2, [primes+4];": 3,
        "st.local.u8 [own], 255; ld.local.s8 %rd2, [own];": -1,
        f"cvt.rzi.s64.f64 %rd2, {double(1e30)};": 2**63 - 1,
        f"cvt.rni.s64.f64 %rd2, {double(2.5)};": 2,
        f"setp.ne.f64 %p2, {double(math.nan)}, {double(1)}; selp.s64 %rd2, 1, 0, %p2;": 0,
        f"setp.leu.f64 %p2, {double(math.nan)}, {double(1)}; selp.s64 %rd2, 1, 0, %p2;": 1,
    }
    stored = (f"{code} @%p0 st.global.u64 [%rd0+{8 * at}], %rd2;" for at, code in enumerate(cases))
    assert dict(zip(cases, run("".join(stored))[1].tolist(), strict=False)) == cases


@pytest.mark.parametrize("opcode", ["div.approx.f32", "add.f32", "add.rz.f32", "add.cc.u32"])
def test_an_instruction_that_is_inexact_or_unknown_is_refused(opcode):
    with pytest.raises(NotImplementedError, match=opcode):
        run(f"{opcode} %r1, %r2, %r3;")
