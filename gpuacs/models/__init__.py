"""The further models: small engines for the CPU, each compiled by itself when first used.

A model is a package here, written in the engine's language. Its `loop.advance(world, steps)` is
its entry point. Its world names it in `model`, and has a schedule, an allocations, a timeline, `now`
and `done`, as the core's does.
"""
