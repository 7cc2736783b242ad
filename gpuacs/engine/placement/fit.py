"""Worst fit (sign 1) prefers the server with the most left; best fit (sign -1) the least."""

import numpy as np

from gpuacs.engine.codes import Team
from gpuacs.engine.language import compiled
from gpuacs.engine.team import share
from gpuacs.engine.world import Ledger, World


@compiled
def score(world: World, ledger: Ledger, sign: float, team: Team) -> None:
    site = world.site
    per_cpu, per_ram = np.float32(sign * site.per_cpu), np.float32(sign * site.per_ram)
    per_gpu = np.float32(sign * site.per_gpu)
    for server in share(site.servers, team):
        world.scratch.score[server] = (
            np.float32(ledger.coarse_cpu[server]) * per_cpu
            + np.float32(ledger.coarse_ram[server]) * per_ram
            + np.float32(ledger.gpu[server]) * per_gpu
        )
