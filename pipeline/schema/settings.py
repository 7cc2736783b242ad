"""What each key of a scenario means and takes. The tests hold this table to the models."""

from dataclasses import dataclass

from gpuacs.build.leases import MAX_RATIO
from gpuacs.build.queue_order import QUEUE_ORDERS
from gpuacs.datacenter.arrays import MAX_SERVERS, MAX_WATTS
from gpuacs.engine.codes import Migration, OnNoRoute, Overrun, Routing
from gpuacs.formats.datacenters import registry as site_formats
from gpuacs.formats.workloads import registry as trace_formats
from gpuacs.formats.workloads.plain.columns import QUANTITIES
from gpuacs.scenario.model import MAX_SEED
from gpuacs.scenario.neighbours import MAX_COUNT
from gpuacs.scenario.scheduler import (
    DISPATCHES,
    LARGEST,
    NAMED_WEIGHTS,
    PLACEMENTS,
    PRIORITIES,
    Weights,
    names,
)
from gpuacs.scenario.topologies import MAX_K, MAX_TREE_LEVELS, TOPOLOGIES
from gpuacs.text.units import MAX_GPUS
from gpuacs.workload.arrays import MAX_REWARD, MAX_ROWS, MAX_VMS
from gpuacs.workload.fitted import FITS
from gpuacs.workload.generator import LINK_PATTERNS
from gpuacs.workload.matrix import BUILT_IN
from gpuacs.workload.splitting import PATTERNS
from pipeline.schema.values import (
    BANDWIDTH,
    CORES,
    MEMORY,
    NAME,
    NULL,
    TEXT,
    TIME,
    TRUTH,
    Schema,
    alternatives,
    described,
    either,
    list_of,
    mapping,
    number,
    one_of,
    one_or_more,
    range_of,
    ref,
    text_like,
    whole,
)


@dataclass(frozen=True)
class Setting:
    description: str
    value: Schema | None = None  # what it takes, other than a mapping of the keys below it
    entry: Schema | None = None  # what is under each key, where the user chooses those keys
    entry_names: str = ".+"


GPUS = whole(0, MAX_GPUS)
FACTORS = range_of(number(0, 10**6))
SECONDS = {"allOf": [TIME], "type": ["integer", "string"]}
SPEED = number(0, 1)
OWN_CODE = text_like(r"\.[pP][yY]: *[^ :.]+ *$")
KIND = mapping(
    {key: ref(f"scenario.datacenter.server.{key}") for key in ("cpu", "ram", "gpu", "power")}
    | {
        "count": described("How many are of this kind.", either(whole(0, MAX_SERVERS), NULL)),
        "share": described("The share of all that are of this kind.", either(number(0, 1), NULL)),
    }
)
COLUMNS = "|".join(
    (alternatives(words.split()) + f"(?:_{alternatives(units)})?" * bool(units)).replace("_", "_?")
    for words, units in QUANTITIES.values()
)

DATACENTER = {
    "topology": Setting("The shape of the network. A pool is one server.", one_of(TOPOLOGIES)),
    "k": Setting("A fat-tree has k³/4 servers. It is even.", whole(2, MAX_K) | {"multipleOf": 2}),
    "n": Setting("The servers on a switch of a BCube or DCell.", whole(2, MAX_SERVERS)),
    "level": Setting("The highest level of a BCube, or of a DCell (up to 3).", whole(0, 18)),
    "fanout": Setting(
        "The children of each switch of a tree, by level from the servers up.",
        list_of(whole(1, MAX_SERVERS), 1, MAX_TREE_LEVELS),
    ),
    "bandwidth": Setting(
        "Of each link, as in 10Gbps. A tree also takes a list, from the servers up.",
        either(BANDWIDTH, list_of(BANDWIDTH, 1, MAX_TREE_LEVELS)),
    ),
    "server": Setting(
        "Every server, or a list of kinds with a count or a share.", either(list_of(KIND), NULL)
    ),
    "server.cpu": Setting("A server's cores, as in 24 or 500m.", CORES),
    "server.ram": Setting("A server's memory, as in 256GB or 64GiB.", MEMORY),
    "server.gpu": Setting("A server's GPUs.", GPUS),
    "server.power": Setting("A server's watts, for energy_kwh. It needs idle and peak."),
    "server.power.idle": Setting("Watts with a pod but no CPU granted.", number(0, MAX_WATTS)),
    "server.power.peak": Setting("Watts with all CPU granted.", number(0, MAX_WATTS)),
    "server.power.empty": Setting("Watts without a pod. Default: idle.", number(0, MAX_WATTS)),
    "file": Setting("A graph or a list of hosts, in place of a topology.", TEXT),
    "format": Setting("Of the file. Default: its content tells.", one_of(site_formats.FORMATS)),
    "graph": Setting("NetworkX node-link data, in place of a topology.", entry={}),
    "servers_per_node": Setting(
        "Attaches this many servers to each node of a graph that has none.", whole(1, MAX_SERVERS)
    ),
    "default_bandwidth": Setting("Of the links of a file or graph that state none.", BANDWIDTH),
}
GENERATED = {
    "generator": Setting(
        "What draws the requests, if there is no trace.", one_of(["containers", "elastic", *FITS])
    ),
    "requests": Setting("How many to generate, or to sample of a SWIM trace.", whole(0, MAX_ROWS)),
    "max_requests": Setting("Makes a synthetic workload smaller.", whole(0, MAX_ROWS)),
    "arrival_window": Setting("Submit times are whole seconds up to this.", SECONDS),
    "walltime": Setting("Whole seconds: one value, or [low, high].", range_of(SECONDS)),
    "containers": Setting("In each request.", whole(1, MAX_ROWS)),
    "pods": Setting("In each request. Containers are dealt to them in turn.", whole(1, MAX_ROWS)),
    "links": Setting("Which of a request's containers are linked.", one_of(LINK_PATTERNS)),
    "cpu": Setting("A container's cores: one value, or [low, high].", range_of(CORES)),
    "ram": Setting("A container's memory, as in [25MB, 1GB].", range_of(MEMORY)),
    "gpu": Setting("A container's GPUs: one value, or [low, high].", range_of(GPUS)),
    "bandwidth": Setting(
        "Of a link, or of an elastic job's VMs, as in [1Mbps, 100Mbps].", range_of(BANDWIDTH)
    ),
    "bandwidth.choice": Setting("Each link draws one of these.", list_of(BANDWIDTH)),
    "deadline_factor": Setting("deadline = submit + this × walltime. A range is drawn.", FACTORS),
    "runtime_factor": Setting("runtime = this × walltime. A range is drawn.", FACTORS),
    "classes": Setting("Each request draws one, for interference.", one_or_more(NAME)),
}
ELASTIC = {
    "mean_vms": Setting("The mean size of an elastic job.", whole(1, MAX_VMS // 2)),
    "max_vms": Setting("No job of a SWIM trace is larger.", whole(1, MAX_VMS // 2)),
    "network_share": Setting(
        "The share of an elastic job's runtime that is spent in the network.",
        range_of(number(0, 1)),
    ),
    "reward": Setting("Of an elastic job that ends in time.", range_of(whole(0, MAX_REWARD))),
    "max_deadline_factor": Setting(
        "An elastic job's deadline is from 1 to this many runtimes away.", number(1, 10**6)
    ),
    "submit_times": Setting("A SWIM trace's jobs arrive when it says, not at once.", TRUTH),
}
TRACED = {
    "trace": Setting("A file or folder to replay, or several files as one.", one_or_more(TEXT)),
    "format": Setting(
        "Of the trace. Default: its content tells.", one_of([*trace_formats.FORMATS, "swim"])
    ),
    "columns": Setting(
        "A map from our names to a table's, or the names of the columns of one without a header.",
        either(list_of(NAME, 2), text_like(",")),
        entry=either(NAME, NULL),
        entry_names=f"(?:{COLUMNS}|.*[^a-z_].*)",  # a spelling such as RAM (GB) goes unchecked
    ),
    "decimal": Setting("A table's decimal mark, if in doubt.", one_of(["point", "comma"])),
    "date_order": Setting("How to read 01/02/2024.", one_of(["day_first", "month_first"])),
    "timezone": Setting(
        "Of a log's local times, such as Europe/Stockholm. Default: sacct's times tell.", TEXT
    ),
    "lifetime": Setting("How long a Kubernetes application runs.", TIME),
    "window": Setting(
        "[from, until]: keeps the requests that arrive in that time after the first.",
        list_of(either(TIME, NULL), 2, 2),
    ),
    "first": Setting("Keeps only this many requests of the trace.", whole(0, 2**63 - 1)),
    "copies": Setting("Submits the trace this many times.", whole(1, MAX_ROWS)),
    "interval": Setting("The time between copies.", TIME),
    "load_factor": Setting("Divides the time between a trace's arrivals.", number(1e-6, 10**6)),
    "exact_walltimes": Setting("The scheduler is told each runtime.", TRUTH),
    "grow": Setting(
        "false lowers every maximum of a trace to its minimum. Default: false for manifests.", TRUTH
    ),
    "split": Setting(
        "Splits a job that no server holds into pods, linked in this way.",
        either(one_of(PATTERNS), TRUTH),
    ),
    "split_bandwidth": Setting("Of each link of a split job.", range_of(BANDWIDTH)),
}
SCHEDULER = {
    "placement": Setting(
        "How a pod's server is chosen. FILE.py:NAME runs your own function.",
        either(one_of(PLACEMENTS), OWN_CODE),
    ),
    "weights": Setting("What AHP and TOPSIS care for: a preset or four.", one_of(NAMED_WEIGHTS)),
    **{
        f"weights.{name}": Setting(f"The weight of {name}, against the others.", number(0, 10**6))
        for name in Weights.model_fields
    },
    "queue": Setting(
        "The order of waiting requests. FILE.py:NAME runs your own.",
        either(one_of(QUEUE_ORDERS), OWN_CODE),
    ),
    "dispatch": Setting(
        "Which waiting requests may start. A batch log defaults to easy.", one_of(DISPATCHES)
    ),
    "priority": Setting("The order in which jsa tries jobs.", one_of(PRIORITIES)),
    "routing": Setting("Which of the shortest paths a link takes.", one_of(names(Routing))),
    "on_no_route": Setting(
        "Whether other servers are tried when a request's links cannot be routed.",
        one_of(names(OnNoRoute)),
    ),
    "overrun": Setting(
        "What happens to a slowed request at start + walltime.", one_of(names(Overrun))
    ),
    "groups": Setting("mcl ranks clusters of servers first.", one_of(["none", "mcl"])),
    "parameters": Setting(
        "Numbers by name, for your own functions.", NULL, entry=number(-LARGEST, LARGEST)
    ),
}
INTERFERENCE = {
    "matrix": Setting(
        "Each class's speed beside each other: a built-in matrix, a file, or rows given here.",
        either(one_of(BUILT_IN), TEXT),
        entry=either({"type": "object", "additionalProperties": SPEED}, SPEED),
    ),
    "gpu": Setting("Which GPU's figures to take from Gavel's file. Default: v100.", NAME),
}
VIRTUALIZATION = {
    "tenants": Setting("Requests are dealt to this many in turn.", whole(1, MAX_COUNT)),
    "ratio": Setting("The most virtual cores for each real one.", number(1, MAX_RATIO)),
    "node": Setting("The size of every node (VM)."),
    "node.cpu": Setting("A node's cores. Default: the smallest host's.", CORES),
    "node.ram": Setting("A node's memory. Default: the most that the ratio allows.", MEMORY),
    "node.gpu": Setting("A node's GPUs.", GPUS),
    "nodes": Setting("How many each tenant has.", whole(1, MAX_COUNT)),
    "start": Setting("How nodes are first given to hosts.", one_of(["spread", "packed"])),
    "migration": Setting("What moves off an overloaded host.", one_of(names(Migration))),
    "penalty": Setting("How long a move pauses what moves, for each 4GB.", TIME),
    "use": Setting(
        "Takes only as many hosts as the mean demand fills to this share.", number(0.001, MAX_RATIO)
    ),
}


def section(name: str, description: str, settings: dict[str, Setting]) -> dict[str, Setting]:
    return {name: Setting(description)} | {f"{name}.{key}": each for key, each in settings.items()}


SETTINGS = {
    "seed": Setting("Of every random draw.", whole(0, MAX_SEED)),
    **section("datacenter", "The servers and their network.", DATACENTER),
    **section("workload", "The requests: generated, or a trace.", GENERATED | ELASTIC | TRACED),
    **section("scheduler", "The policies.", SCHEDULER),
    **section("interference", "Neighbours slow each other. {} switches it on.", INTERFERENCE),
    **section("virtualization", "Oversubscribed hosts. {} switches it on.", VIRTUALIZATION),
}
