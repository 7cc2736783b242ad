"""Benchmarks of gpuacs, alone and against other programs. Run `python -m benchmarks`."""
