"""Gymnasium environments, in which an agent chooses requests or servers.

Importing this package registers `gpuacs/Queue-v0` and `gpuacs/Placement-v0`.
"""

from gpuacs.envs.agents import choose_requests, choose_servers

try:
    import gymnasium
except ModuleNotFoundError:
    raise ModuleNotFoundError('gpuacs.envs needs Gymnasium: pip install "gpuacs[rl]"') from None

__all__ = ["choose_requests", "choose_servers"]

for name in ("Queue", "Placement"):
    gymnasium.register(
        f"gpuacs/{name}-v0",
        entry_point=f"gpuacs.envs.single:{name}Env",
        vector_entry_point=f"gpuacs.envs.vector:{name}VectorEnv",
    )
