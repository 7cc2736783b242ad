"""What rankings need to know of one criterion over all servers."""

import numpy as np

from gpuacs.engine.codes import Team
from gpuacs.engine.language import Int32s, compiled
from gpuacs.engine.team import greatest, least, share, total
from gpuacs.engine.world import World


@compiled
def extremes(world: World, criterion: Int32s, team: Team) -> tuple[int, int]:
    low = high = criterion[0]
    for server in share(world.site.servers, team):
        low, high = min(low, criterion[server]), max(high, criterion[server])
    return least(world.scratch, low, team), greatest(world.scratch, high, team)


@compiled
def sum_of_squares(world: World, criterion: Int32s, team: Team) -> int:
    squares = np.int64(0)
    for server in share(world.site.servers, team):
        squares += np.int64(criterion[server]) * np.int64(criterion[server])
    return total(world.scratch, int(squares), team)
