"""Small elastic scenarios: written by hand, or drawn for the product and the plain model alike."""

from random import Random

from tests.modelled import check_result, simulated
from tests.reference.clusters import Tree
from tests.reference.problem import CORE, GB, ElasticJob, Problem, Scheduler, Server

POLICIES = [
    *(("jsa", rule) for rule in ("reward_per_time_left", "reward_per_work", "reward", "deadline")),
    *((dispatch, None) for dispatch in ("oktopus_edf", "oktopus", "psp")),
]


def tree(fanout, slots, bandwidth="100Mbps", **server):
    return {"fanout": fanout, "server": {"cpu": slots, **server}, "bandwidth": bandwidth}


def job(name, vms, profile, **others):
    """`profile` maps Mbps to seconds."""
    options = [{"bandwidth": f"{mbps}Mbps", "runtime": time} for mbps, time in profile.items()]
    return {"id": name, "vms": vms, "profile": options, **others}


def layout_of(shape):
    fanout, speeds, slots = shape
    kinds = [(Server(each * CORE, GB, 0), 1) for each in slots]
    return {"topology": "tree", "fanout": fanout, "bandwidth": speeds, "server": kinds}


def run_product(shape, jobs, dispatch, priority=None):
    """The arguments are the plain model's: a tree's fanout, speeds and slots, and its jobs."""
    scheduler = {"dispatch": dispatch} | ({"priority": priority} if priority else {})
    return simulated(layout_of(shape), Problem(None, jobs, None), scheduler)


def run_model(shape, jobs, dispatch, priority, result):
    """The plain model's run, once the result has been held to it."""
    queue = "edf" if priority == "deadline" or dispatch == "oktopus_edf" else priority or "fcfs"
    scheduler = Scheduler("locality", queue=queue, dispatch=dispatch)
    return check_result(layout_of(shape), Problem(None, jobs, scheduler), result)


def sample(seed):
    """Coarse values give ties. Every fourth seed has products that pass 64 bits."""
    random = Random(seed)
    tick, speed = (10**13 + 7, 10**10 + 1) if seed % 4 == 3 else (random.choice([1, 10**6]), 1000)
    fanout = random.choice([[4], [2, 2], [3, 2], [2, 2, 2], [2, 1, 3]])
    servers = 1
    for children in fanout:
        servers *= children
    slots = [random.randint(0, 4) for _ in range(servers)]
    speeds = [speed * random.randint(2, 16) for _ in fanout]
    window, jobs = random.choice([0, 0, 40]), []
    for name in range(random.randint(1, 14)):
        count, submit = random.randint(1, 4), random.randint(0, window)
        bandwidths = sorted(speed * n for n in random.sample(range(9), count))
        times = sorted((tick * random.randint(1, 20) for _ in range(count)), reverse=True)
        deadline = (
            None if random.random() < 0.15 else max(0, submit + random.randint(-2, 50)) * tick
        )
        vms, reward = random.choice([1, 2, 3, 4, 5, 6, 8, 12]), random.choice([0, 1, 2, 2.5, 7])
        options = list(zip(bandwidths, times, strict=True))
        jobs.append(
            ElasticJob(
                str(name), submit * tick, deadline, vms, reward, options, random.randrange(count)
            )
        )
    return (fanout, speeds, slots), jobs


def tiny_batch(seed):
    """Five jobs on two racks of two servers with two slots. Profiles are like the generator's."""
    random, jobs = Random(seed), []
    for name in range(5):
        nominal, time, share = random.randint(20, 80), random.randint(10, 100), random.random()
        options = [(nominal * n, round(time * (1 - share + share * 2 / n))) for n in (1, 2, 4)]
        deadline, reward = round(time * random.uniform(1, 3)), random.randint(100, 1000)
        jobs.append(ElasticJob(str(name), 0, deadline, random.randint(2, 6), reward, options, 1))
    return ([2, 2], [200, 300], [2] * 4), jobs


def clusters_of(result, model_tree: Tree):
    """Each started job's cluster, in the plain model's terms."""
    found = {}
    for name, server in result.containers.select("request", "server").drop_nulls().rows():
        cluster, node = found.setdefault(name, {}), model_tree.servers[server]
        cluster[node] = cluster.get(node, 0) + 1
    return found
