"""One command that checks and times a GPU: `python -m gpuacs.gpucheck`.

It needs only NumPy, Numba, numba-cuda and CuPy.
"""
