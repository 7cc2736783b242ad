"""Compiling the engine and running worlds on it. Nothing here needs more than NumPy and Numba."""
