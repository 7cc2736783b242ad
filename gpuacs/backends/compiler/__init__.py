"""Compiling the engine and users' placements. Only this package imports Numba, which is slow.

`translate` turns the engine into Numba functions, which `cpu` and `gpu` compile. `plugin` compiles
a user's placement, after `rewriting` has added the `checks` to its source. All that depends on the
private parts of Numba is in `numba_internals`, and on those of numba-cuda in `cuda_internals`.
"""
