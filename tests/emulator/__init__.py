"""An emulator of an NVIDIA GPU, which runs the engine's real PTX on the CPU and checks it.

    translate.py, instructions.py   turn PTX into C, which gcc compiles
    runtime.c                       runs a block's threads as fibers, and checks what they do
    device.py                       holds the memory, and launches kernels
    stand_in/cupy.py                offers all that as CuPy, so that `backends/gpu.py` is unchanged

A test uses it through the fixture `device`. Any other process uses it if `stand_in` and the
repository's root are on its PYTHONPATH. It cannot see the final machine code, CuPy or the driver,
and its timings say nothing about a GPU's.
"""
