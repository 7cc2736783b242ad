"""What a NodeName line of slurm.conf says of its nodes, and what gres.conf adds."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gpuacs.errors import quoted
from gpuacs.formats.slurm import values
from gpuacs.formats.slurm.hostlist import expand
from gpuacs.formats.slurm.keys import Keys, Settings
from gpuacs.formats.slurm.lines import Line
from gpuacs.formats.slurm.values import whole

UNUSABLE = ("down", "drain", "drained", "fail", "failing", "future")
STATE = values.choice("unknown", "idle", "cloud", "external", *UNUSABLE)
MAX_COUNT = 2**16


class Node(NamedTuple):
    """What jobs may use of a node."""

    cpus: int
    megabytes: int
    gpus: int
    gpu_models: tuple[str, ...]
    features: tuple[str, ...]
    weight: int
    cpus_per_core: int
    cpus_per_socket: int
    is_usable: bool


def generic_resources(text: str) -> list[tuple[str, str, int]]:
    """Read a list such as gpu:a100:4(S:0-1),nic:1 as the name, type and count of each."""
    found = []
    for item in filter(None, re.sub(r"\([^()]*\)", "", text.lower()).split(",")):
        name, *rest = (part for part in item.split(":") if part != "no_consume")
        has_count = rest and re.fullmatch(r"[0-9]+[kmgtp]?b?", rest[-1])
        count = int(values.scaled(rest.pop())) if has_count else 1
        if len(rest) > 1 or (name == "gpu" and count > MAX_COUNT):
            raise ValueError(f"{quoted(item)} is not NAME[:TYPE]:COUNT, such as gpu:a100:4")
        found.append((name, "".join(rest), count))
    return found


def memory(text: str) -> int:
    if not (amount := values.megabytes(text)) < 2**32:
        raise ValueError(f"{quoted(text)} is more megabytes than a node can have")
    return int(amount)


NODE = Keys(
    {
        **dict.fromkeys(
            ("CPUs", "Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore"),
            whole(1, MAX_COUNT),
        ),
        "CoreSpecCount": whole(0, MAX_COUNT),
        "CpuSpecList": lambda text: len(set(expand(f"[{text}]", MAX_COUNT))),
        "RealMemory": memory,
        "MemSpecLimit": memory,
        "Gres": generic_resources,
        "Features": values.names,
        "Weight": whole(),
        "State": STATE,
    },
    unmodelled="RestrictedCoresPerGPU SuspendTime Topology",
    irrelevant="""BcastAddr CpuBind GresConf NodeAddr NodeHostname Parameters Port Reason TmpDisk
        TRESWeights""",
    aliases={"Procs": "CPUs", "Feature": "Features"},
)


def node_of(given: Settings) -> Node:
    """Work out a node's size. Cores and memory that are kept for the system are left out."""
    cores, threads = given.get("CoresPerSocket", 1), given.get("ThreadsPerCore", 1)
    sockets = given.get("Boards", 1) * given.get("SocketsPerBoard", 1)
    if "SocketsPerBoard" not in given:
        sockets = given.get("Sockets", max(given.get("CPUs", 0) // (cores * threads), sockets))
    cpus = given.get("CPUs", sockets * cores * threads)
    if cpus > MAX_COUNT:
        raise ValueError(f"the node would have {cpus:,} CPUs; the limit is {MAX_COUNT:,}")
    per_core = threads if cpus == sockets * cores * threads else 1
    usable = cpus - given.get("CpuSpecList", given.get("CoreSpecCount", 0) * per_core)
    megabytes = given.get("RealMemory", 1) - given.get("MemSpecLimit", 0)
    if usable < 1 or megabytes < 0:
        raise ValueError("CoreSpecCount, CpuSpecList or MemSpecLimit leaves nothing for jobs")
    gpus = [(model, count) for name, model, count in given.get("Gres", ()) if name == "gpu"]
    return Node(
        cpus=usable,
        megabytes=megabytes,
        gpus=sum(count for _, count in gpus),
        gpu_models=tuple(sorted({model for model, count in gpus if model and count})),
        features=given.get("Features", ()),
        weight=given.get("Weight", 1),
        cpus_per_core=per_core,
        cpus_per_socket=max(cpus // sockets, 1),
        is_usable=given.get("State") not in UNUSABLE,
    )


def add_gpu_models(nodes: dict[str, Node], gres_conf: Iterable[Line]) -> list[str]:
    """Give nodes the GPU types of gres.conf. As in Slurm, slurm.conf decides how many there are.

    Returns the nodes that have GPUs only in gres.conf.
    """
    untyped = {name for name, node in nodes.items() if node.gpus and not node.gpu_models}
    undeclared: dict[str, None] = {}
    for line in gres_conf:
        pairs = {key.lower(): value for key, value in line.pairs()}
        if pairs.get("name", "").lower() != "gpu":
            continue
        with line.blamed("NodeName"):
            named = [name for name in expand(pairs.get("nodename", "")) if name in nodes]
        undeclared |= dict.fromkeys(name for name in named if not nodes[name].gpus)
        if model := pairs.get("type", "").lower():
            for name in untyped.intersection(named) if "nodename" in pairs else untyped:
                models = tuple(sorted({*nodes[name].gpu_models, model}))
                nodes[name] = nodes[name]._replace(gpu_models=models)
    return list(undeclared)
