"""One request's story, in sentences."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from gpuacs.errors import InputError, quoted, suggestion
from gpuacs.results.wording import duration, figure
from gpuacs.scale import GB
from pipeline.explain.causes import CAUSES, MOMENTS, Explainer, Obstacle
from pipeline.explain.history import RESOURCES, UNIT, PodKind
from pipeline.explain.limits import Breach
from pipeline.explain.room import WHOLE_NODES, Request, Shortage
from pipeline.report.formatting import counted, in_a_row

MOST_NAMED = 4
MOST_SUGGESTED = 20_000  # requests, among which a mistyped name is looked for
NOUNS = {"jobs": "job", "cpu": "core", "gpu": "GPU", "nodes": "node"}
LACKS = {"cpu": "too few free cores", "ram_gb": "too little free memory"}
LACKS |= {"gpu": "too few free GPUs", WHOLE_NODES: "other jobs on them"}
ENDINGS = {"completed": "completed", "killed": "was killed", "failed": "lost a server"}
REASONS = {
    "too_large": "it is too large for the data centre",
    "deadline": "it could no longer end by its deadline",
    "no_server": "its one try found no server with room",
    "no_bandwidth": "its one try found no path with enough bandwidth",
    "unplaceable": "waiting could not have helped it",
    "limit": "a limit did not allow it",
    "no_partition": "its partition or cluster is not part of the site",
    "no_match": "no server has the model, the labels or the resources that it asks for",
    "dependency": "what it depends on could no longer happen",
    "no_progress": "failures never left it the time or the servers to save any work",
}
WHEN_EMPTY = ("too_large", "unplaceable", "limit", "no_match")  # these may hold at any time


def amount(resource: str, value: float) -> str:
    if resource == "ram_gb":
        in_bytes = round(value * GB)
        is_binary = in_bytes % 2**20 == 0 and in_bytes % 10**6 != 0  # as Slurm and Kubernetes count
        return (
            f"{figure(in_bytes / 2**30)} GiB of memory"
            if is_binary
            else f"{figure(value)} GB of memory"
        )
    return f"{figure(value)} {NOUNS[resource]}{'' if value == 1 else 's'}"


def size(need: np.ndarray) -> str:
    """Describe some amounts of the resources, which are given in `UNIT`s."""
    amounts = zip(RESOURCES, (need / UNIT).tolist(), strict=True)
    return in_a_row([amount(*each) for each in amounts if each[1]]) or "nothing"


def total_size(kinds: list[PodKind]) -> str:
    pods = sum(kind.count for kind in kinds)
    whole = size(sum((kind.need * float(kind.count) for kind in kinds), np.zeros(3)))
    return whole + f" in {pods:,} pods" * (pods > 1)


def clock(time: float) -> str:
    """Format a moment as the tables have it."""
    return f"{time:,.3f}".rstrip("0").rstrip(".") + " s"


def of_breach(breach: Breach) -> str:
    most, held, asked = (
        f"{amount(breach.resource, value / 3600)} for an hour"
        if breach.is_ahead
        else amount(breach.resource, value)
        for value in (breach.most, breach.held, breach.asked)
    )
    allows = f"The limit “{breach.limit}” allows {most}{' of walltime left' * breach.is_ahead}"
    return f"{allows}, and it asks for {asked}." + f" Others held {held}." * bool(breach.held)


def of_shortage(shortage: Shortage, servers: int) -> str:
    pods, usable = shortage.pods, shortage.usable
    if not usable:
        return f"Its partition and its filters leave it none of the {counted(servers, 'server')}."
    if usable == 1 and shortage.resource in RESOURCES:
        at = RESOURCES.index(shortage.resource)
        needed = amount(shortage.resource, pods.need[at] * float(pods.count) / UNIT)
        free = shortage.free[at] / UNIT
        left = amount("ram_gb", free).removesuffix(" of memory") if at == 1 else figure(free)
        place = ", but not on one GPU" * bool(
            free * UNIT >= pods.need[at] * float(pods.count) and at == 2
        )
        return f"It needs {needed}, and its one server had {left} free{place}."
    room = f"for only {shortage.room:,}" if shortage.room else "for none"
    text = f"It has {counted(pods.count, 'pod')} of {size(pods.need)}, and there was room {room}."
    among = f"Of the {usable:,} servers" + f" that it may use ({servers:,} in all)" * (
        usable < servers
    )
    if lacks := [f"{count:,} had {LACKS[name]}" for name, count in shortage.short.items() if count]:
        text += f" {among}, {in_a_row(lacks)}."
    if (shortage.free >= pods.need * float(pods.count)).all() and shortage.resource in RESOURCES:
        text += " Together they had enough, but in pieces that were too small."
    return text


def of_hold(request: Request) -> str:
    if request["dependency"]:
        return f"It depends on {request['dependency']}."
    if request["closure"] is not None:
        return "It runs in a reservation, which had not begun."
    return f"It joined the queue at {clock(request['released'])}." if request["released"] else ""


def some(explainer: Explainer, indices: pl.Series) -> str:
    """Name the first few of some requests, with their sizes."""
    history, named = explainer.history, []
    for index in indices.head(MOST_NAMED):
        request, kinds = history.request(index), history.pod_kinds(index)
        owner = f", user {request['user']}" if request["user"] else ""
        named.append(f"{request['request']} ({total_size(kinds)}{owner})")
    rest = len(indices) - len(named)
    return in_a_row(named + [counted(rest, "other")] * bool(rest))


def holders(explainer: Explainer, request: Request, obstacle: Obstacle) -> str:
    """Name the requests that held most of what was short."""
    if not (shortage := obstacle.shortage) or not math.isfinite(time := obstacle.time):
        return ""
    column = shortage.resource if shortage.resource in RESOURCES else "cpu"
    servers = np.flatnonzero(explainer.room.allowed(request, shortage.pods))
    is_earlier = (pl.col("start") < time) | (
        pl.col("start").eq(time) & (pl.col("index") < request["index"])
    )
    running = explainer.history.periods.filter(is_earlier, pl.col("end") > time)
    held = explainer.history.holdings(running).filter(
        pl.col(column) > 0,
        pl.col("server").is_in(servers.tolist()),
    )
    largest = (
        held.group_by("index").agg(pl.sum(column)).sort(column, "index", descending=[True, False])
    )
    return f"Running there: {some(explainer, largest['index'])}." if len(largest) else ""


def details(explainer: Explainer, request: Request, obstacle: Obstacle) -> Iterator[str]:
    """Yield what the tables show of an obstacle."""
    servers = counted(obstacle.servers, "server")
    if obstacle.breach:
        yield of_breach(obstacle.breach)
    elif obstacle.shortage:
        yield of_shortage(obstacle.shortage, len(explainer.every))
        yield holders(explainer, request, obstacle)
    elif obstacle.cause == "held":
        yield of_hold(request)
    elif obstacle.cause == "down":
        yield f"It would have fitted, but for {servers} that had failed."
    elif obstacle.cause == "closed":
        yield f"It would have fitted, but for {servers} closed at some time within its walltime."
    elif obstacle.cause == "queue":
        dispatch = explainer.scheduler.get("dispatch")
        yield f"Its pods would have fitted, but the dispatch {dispatch} keeps room for those ahead."
    elif obstacle.cause == "bandwidth":
        yield "The servers had room for its pods, so it is its links that most likely did not fit."
    elif obstacle.cause == "other" and explainer.knows_room:
        yield "The servers had enough cores, memory and GPUs, so look to the placement's rules."
    if obstacle.cause != "held" and len(ahead := explainer.ahead(request, obstacle.time)):
        yield f"Ahead of it in the queue: {some(explainer, ahead['index'])}."


def introduction(explainer: Explainer, request: Request) -> Iterator[str]:
    labels = [f"{key} {request[key]}" for key in ("user", "account", "partition") if request[key]]
    labels += [f"{key} {request[key]}" for key in ("gpu_model", "constraint") if request[key]]
    asked = total_size(explainer.history.pod_kinds(request["index"]))
    who = request["request"] + f" ({', '.join(labels)})" * bool(labels)
    if "fill" in explainer.history.run.summary["features"]:  # in which times mean nothing
        why = REASONS.get(request["reason"])
        outcome = f"was rejected, because {why} ({request['reason']})" if why else "was placed"
        yield f"Request {who} asks for {asked}."
        yield f"It was number {request['index'] + 1:,} in the fill test, and {outcome}."
        return
    limit = "" if request["walltime"] is None else f", for up to {duration(request['walltime'])}"
    yield f"Request {who} asks for {asked}{limit}."
    wait = request["decided"] - request["submit"]
    arrived = f"It arrived at {clock(request['submit'])}, and"
    if request["status"] == "rejected":
        when = f"after {duration(wait)}" if wait else "at once"
        why = REASONS.get(request["reason"], "of a rule of its site")
        yield f"{arrived} was rejected {when}, because {why} ({request['reason']})."
    else:
        yield f"{arrived} " + (f"waited {duration(wait)}." if wait else "started at once.")
    attempts = explainer.history.attempts.filter(index=request["index"])
    for start, end, cause in attempts["start", "end", "cause"].tail(MOST_NAMED).iter_rows():
        ending = ENDINGS.get(cause, f"was {cause}")
        yield f"From {clock(start)} it held its servers for {duration(end - start)}, and {ending}."
    if len(attempts) > MOST_NAMED:
        yield f"Those are the last {MOST_NAMED} of its {len(attempts):,} attempts."
    if request["recorded_start"] is not None:
        recorded = request["recorded_start"] - request["submit"]
        yield f"The log records a wait of {duration(recorded)}."


def of_waiting(explainer: Explainer, request: Request) -> Iterator[list[str]]:
    """Yield a paragraph for each cause, the longest first, with a moment at which it held."""
    stretches, is_exact = explainer.stretches(request)
    by_cause: dict[str, list[tuple[Obstacle, float]]] = {}
    for stretch in stretches:
        by_cause.setdefault(stretch[0].cause, []).append(stretch)
    seconds = {cause: sum(length for _, length in own) for cause, own in by_cause.items()}
    for cause in sorted(seconds, key=lambda cause: -seconds[cause]):
        example, _ = max(by_cause[cause], key=lambda stretch: stretch[1])
        share = seconds[cause] / sum(seconds.values())
        heading = (
            f"{CAUSES[cause]}: {'about ' * (not is_exact)}{duration(seconds[cause])} ({share:.0%})"
        )
        lines = [*filter(None, details(explainer, request, example))]
        yield [
            heading + f". At {clock(example.time)}:" * bool(lines),
            *(f"  {each}" for each in lines),
        ]
    if not is_exact:
        yield [f"These times are estimated from {MOMENTS} evenly spaced moments."]


def of_rejection(explainer: Explainer, request: Request) -> list[str]:
    """Say what stood in a rejected request's way: in an empty data centre, or else just then."""
    kinds, reason = explainer.history.pod_kinds(request["index"]), request["reason"]
    if reason in WHEN_EMPTY:
        if breach := explainer.limits.breach(request, kinds, -math.inf):
            return [of_breach(breach)]
        if shortage := explainer.room.shortage(request, kinds, -math.inf, explainer.every):
            return [
                "Even with nothing running:",
                f"  {of_shortage(shortage, len(explainer.every))}",
            ]
    if reason == "limit" and explainer.scheduler.get("dispatch") != "immediate":
        return [
            "It passes no cap on running jobs, so this is a limit on one job, such as its "
            "partition's MaxTime or MaxNodes. The notes that gpuacs run printed name it."
        ]
    if reason == "deadline" and request["deadline"] is not None:
        return [f"Its deadline is at {clock(request['deadline'])}."]
    if reason == "dependency":
        return [of_hold(request)]
    if reason not in ("no_server", "limit", "unplaceable"):
        return []
    obstacle = explainer.obstacle(request, kinds, request["decided"], request["index"])
    return [*filter(None, details(explainer, request, obstacle))]


def story(explainer: Explainer, name: str) -> list[list[str]]:
    """Return the paragraphs that explain a request, each as lines."""
    names = explainer.history.requests["request"]
    if (index := names.index_of(name)) is None:
        near = suggestion(name, names.to_list()) if len(names) <= MOST_SUGGESTED else ""
        near = near if near.startswith("Did") else "The names are in requests.parquet."
        raise InputError(
            f"{explainer.history.run.path}: has no request {quoted(name)}. {near}".strip()
        )
    request = explainer.history.request(index)
    paragraphs = [[*introduction(explainer, request)]]
    if request["status"] == "rejected":
        paragraphs.append(of_rejection(explainer, request))
    # One that was rejected after it had run did not wait for all that time.
    has_run = request["status"] == "rejected" and math.isfinite(explainer.booked[index])
    if request["decided"] > request["submit"] and not has_run:
        paragraphs += of_waiting(explainer, request)
    return [lines for lines in paragraphs if any(lines)]
