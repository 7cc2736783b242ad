"""The simulation, written once in the subset of Python that both back ends compile.

Start at `loop.py`. The engine allocates nothing and raises nothing: all state is in a `World`.
"""
