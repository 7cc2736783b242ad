"""Stepping an episode from one decision to the next. The one loop does all the simulating."""

from gpuacs.engine.codes import NONE, Command, Status, Stop
from gpuacs.engine.dispatch.commands import give, list_waiting, resume
from gpuacs.engine.language import compiled, world_in
from gpuacs.engine.learning import requests, servers
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.world import World


@compiled
def reward_time(world: World) -> None:
    """Add the reward for the time since the last pass ended."""
    episode, rewards = world.episode, world.episode.rewards
    rate = rewards.per_time + rewards.per_busy_server * episode.busy_servers
    reward = rate * (world.now - episode.since)
    for place in range(episode.waiting):
        request = world.host.waiting[place]
        time = world.now - max(episode.since, rewards.counts_from[request])
        reward += rewards.per_wait[request] * max(0, time)
    episode.exchange.reward[0] += reward
    episode.since = NONE


@compiled
def reward_start(world: World) -> None:
    """Add the reward for the start that the last action asked for, if it was made."""
    episode, request = world.episode, world.episode.tried
    if world.schedule.status[request] == Status.STARTED and world.restarts.served[request] == 0:
        episode.exchange.reward[0] += episode.rewards.per_start
    if episode.chooses_servers:
        servers.go_on(world, request, Status.NO_BANDWIDTH)
    episode.tried = NONE


@compiled
def end_pass(world: World) -> None:
    episode = world.episode
    episode.since, episode.busy_servers = world.now, world.live.busy_servers
    if episode.rewards.counts_waits:
        list_waiting(world, 0)
        episode.waiting = world.queue.length
    give(world, Command.END_PASS, NONE)


@compiled
def find_decision(world: World) -> bool:
    """Return whether this pass has another decision. If so, it has been observed."""
    if world.episode.chooses_servers:
        return servers.find_choice(world)
    has_choice = world.episode.ends_pass == 0 and requests.find_choice(world)
    if has_choice:
        requests.observe(world)
    return has_choice


@compiled
def act(world: World) -> None:
    """Take the agent's action. One that is masked counts as the first that is not."""
    episode, exchange = world.episode, world.episode.exchange
    action, exchange.reward[0], episode.has_decision = exchange.action[0], 0, 0
    if not (0 <= action <= episode.rows - episode.chooses_servers and exchange.mask[action]):
        action = 0
        while not exchange.mask[action]:
            action += 1
    if episode.chooses_servers:
        servers.act(world, action)
    else:
        requests.act(world, action)


@hook(Part.STEPPING)
def play(world: World, _: int) -> None:
    """Take the action, if one is due, and go on to the next decision or until the run stops."""
    episode = world.episode
    if episode.has_decision:
        act(world)
    while not episode.has_decision:
        resume(world, 0)
        if episode.since != NONE and world.done != Stop.LOG_FULL:
            reward_time(world)
        if world.done != Stop.ASKING:
            break
        if episode.tried != NONE:
            reward_start(world)
        episode.has_decision = int(find_decision(world))
        if world.done == Stop.ASKING and not episode.has_decision:
            episode.cursor, episode.ends_pass = NONE, 0
            if episode.is_one_pass:
                break
            end_pass(world)
    is_at_decision = episode.has_decision != 0 and world.done == Stop.ASKING
    episode.exchange.stop[0] = 0 if is_at_decision else world.done


@hook(Part.STEPPING)
def play_all(world: World, count: int) -> None:
    """Play each world of an ensemble."""
    for index in range(count):
        play(world_in(world, world.ensemble.tables, index), 0)
