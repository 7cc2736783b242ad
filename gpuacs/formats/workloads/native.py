"""gpuacs's own workload files, in YAML or JSON. Elastic jobs may stand among the requests."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import polars as pl
from pydantic import Field, PlainValidator, field_validator

from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.errors import quoted, suggestion
from gpuacs.text.document import Place, as_name
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import (
    BANDWIDTH,
    CPU,
    MAX_GPUS,
    MEMORY,
    TIME,
    parse_range,
    plain_number,
    whole_number,
)
from gpuacs.text.validation import (
    FieldError,
    Items,
    Microseconds,
    Name,
    Record,
    errors_at,
    parsed_by,
)
from gpuacs.text.yaml12 import KeyPath
from gpuacs.workload.arrays import MAX_BANDWIDTH, MAX_REWARD, MAX_ROWS, MAX_VMS, NO_DEADLINE, SLOT
from gpuacs.workload.assembly import (
    NO_SHARE,
    Container,
    Link,
    Range,
    Request,
    from_requests,
    note_walltimes,
)
from gpuacs.workload.reading import Reading, ReadOptions
from gpuacs.workload.schema import LABELS, PLACES, RESOURCE, WorkloadFrames

FIRST_KEY = re.compile(r"""(?:[\s{]|#.*+|%.*+|---|&\S++)*+(?:["']?requests["']?\s*:|\Z)""")
VM = Container("", "", (SLOT, SLOT), (0, 0))


def recognises(source: Source, options: ReadOptions) -> bool:
    return not source.is_parquet and bool(FIRST_KEY.match(source.start))


def unique_names(ids: Sequence[str | None], key: str, noun: str) -> list[str]:
    """Name each item of the list under `key` by its id, or else by its position."""
    names: dict[str, None] = {}
    for position, given in enumerate(ids):
        if (name := given or str(position)) in names:
            raise FieldError((key, position, "id"), f"{quoted(name)} names an earlier {noun} too")
        names[name] = None
    return list(names)


def container_index(name: str, indexes: Mapping[str, int], key: KeyPath) -> int:
    """Return the index of the container that one end of a link names."""
    if name not in indexes:
        advice = suggestion(name, list(indexes)[:20])
        raise FieldError(key, f"{quoted(name)} is not a container of this request. {advice}")
    return indexes[name]


def gpu_thousandths(value: object) -> int:
    """Parse a whole number of GPUs, or a part of one."""
    gpus = plain_number(value, 0, MAX_GPUS)
    if gpus > 1 and gpus % 1:
        raise ValueError(f"{quoted(value)} {NO_SHARE}")
    return max(round(gpus * WHOLE_GPU), int(gpus > 0))


def model_list(given: object) -> str | None:
    """Parse the model of GPU that a container accepts, or a list of them."""
    models = given if isinstance(given, list) else [given] * (given is not None)
    return "|".join(map(as_name, models)) or None


def named_amounts(given: object) -> dict[str, int]:
    if not isinstance(given, dict):
        raise ValueError(f"{quoted(given)} is not a mapping such as {{nvidia.com/mig-1g.5gb: 1}}")
    amounts = {}
    for name, amount in given.items():
        try:
            amounts[as_name(name)] = whole_number(amount, 0, 10**15)
        except ValueError as error:
            raise FieldError((str(name),), str(error)) from None
    return amounts


class ContainerRecord(Record, extra="forbid"):
    name: Name = ""
    pod: Name = ""
    cpu: Annotated[Range, PlainValidator(partial(parse_range, CPU.parse))] = (0, 0)
    ram: Annotated[Range, PlainValidator(partial(parse_range, MEMORY.parse))] = (0, 0)
    gpu: Annotated[int, PlainValidator(gpu_thousandths)] = 0
    gpu_model: Annotated[str | None, PlainValidator(model_list)] = None
    server: Name | None = None
    resources: Annotated[Mapping[str, int], PlainValidator(named_amounts)] = {}
    app: Name | None = None
    max_per_server: Annotated[int | None, parsed_by(whole_number, 1, 2**31 - 1)] = None
    kind: Name | None = Field(None, alias="class")
    usage: Annotated[int | None, PlainValidator(CPU.parse)] = None

    def further_columns(self) -> dict[str, Any]:
        given = {key: getattr(self, key) for key in ("gpu_model", *PLACES)}
        amounts = {RESOURCE + name: amount for name, amount in self.resources.items()}
        return {key: value for key, value in given.items() if value is not None} | amounts


class LinkRecord(Record, extra="forbid"):
    source: Name
    target: Name
    bandwidth: Annotated[Range, PlainValidator(partial(parse_range, BANDWIDTH.parse))] = (0, 0)
    volume: Annotated[int | None, PlainValidator(MEMORY.parse)] = None


class SubmissionRecord(Record, extra="forbid"):
    """The keys that a request of containers and an elastic job share."""

    id: Name = ""
    submit: Microseconds = 0
    deadline: Microseconds = NO_DEADLINE
    user: Name | None = None
    account: Name | None = None
    partition: Name | None = None
    qos: Name | None = None
    priority: Annotated[int | None, parsed_by(whole_number, -(10**15), 10**15)] = None

    def labels(self) -> dict[str, Any]:
        return {key: value for key in LABELS if (value := getattr(self, key)) is not None}


class RequestRecord(SubmissionRecord):
    """A request of containers, and the links between them."""

    misplaced: ClassVar = dict.fromkeys(
        ("reward", "bandwidth"), "is for an elastic job, which has vms and a profile"
    )

    walltime: Microseconds | None = None
    runtime: Microseconds | None = None
    network_share: Annotated[float | None, parsed_by(plain_number, 0, 1)] = None
    containers: Items[ContainerRecord] = ()
    links: Items[LinkRecord] = ()

    def checked_containers(self) -> list[Container]:
        """Name each container and its pod. A container without a pod is a pod by itself."""
        containers: dict[str, Container] = {}
        servers: dict[str, str] = {}  # of the pods that are fixed to one
        is_shared: dict[str, bool] = {}  # of each pod: whether it was named, or is a lone container
        for position, each in enumerate(self.containers):
            key, name = ("containers", position), each.name or f"c{position}"
            if name in containers:
                raise FieldError((*key, "name"), f"{quoted(name)} names an earlier container too")
            if (pod := each.pod or name) in is_shared and not (each.pod and is_shared[pod]):
                raise FieldError(
                    key,
                    f"{quoted(pod)} is a pod, and also a container that has no pod. "
                    "Give that container a pod, or rename one of the two.",
                )
            is_shared[pod] = bool(each.pod)
            if each.usage and each.usage > each.cpu[1]:
                cause = f"is more than the container's cpu, {CPU.spell(each.cpu[1])}"
                raise FieldError((*key, "usage"), cause)
            if each.max_per_server and not each.app:
                raise FieldError(
                    (*key, "max_per_server"), "needs an app, whose containers it counts"
                )
            if each.server and servers.setdefault(pod, each.server) != each.server:
                cause = f"differs from that of an earlier container of the pod, {servers[pod]}"
                raise FieldError((*key, "server"), cause)
            gpus, share = divmod(each.gpu, WHOLE_GPU)
            containers[name] = Container(
                name,
                pod,
                each.cpu,
                each.ram,
                gpus,
                each.kind,
                each.usage,
                share,
                each.further_columns(),
            )
        if not containers:
            raise ValueError("needs at least one container")
        return list(containers.values())

    def request(self) -> Request:
        if (runtime := self.walltime if self.runtime is None else self.runtime) is None:
            raise ValueError("needs a walltime or a runtime")
        walltime = runtime if self.walltime is None else self.walltime
        containers = self.checked_containers()
        indexes = {container.name: index for index, container in enumerate(containers)}
        links = [
            Link(
                container_index(link.source, indexes, ("links", position, "source")),
                container_index(link.target, indexes, ("links", position, "target")),
                link.bandwidth,
                link.volume,
            )
            for position, link in enumerate(self.links)
        ]
        times = self.submit, walltime, runtime, self.deadline
        more = self.labels()
        if self.network_share is not None:
            more["network_share"] = self.network_share
        if self.walltime == self.runtime:
            more["meets_limit"] = True
        return Request(self.id, *times, containers, links, more)


class OptionRecord(Record, extra="forbid"):
    """One option in an elastic job's profile: how long the job takes at some bandwidth."""

    bandwidth: Annotated[int, PlainValidator(replace(BANDWIDTH, most=MAX_BANDWIDTH).parse)]
    runtime: Microseconds

    @field_validator("runtime")
    @classmethod
    def takes_time(cls, runtime: int) -> int:
        if not runtime:
            raise ValueError("is 0, but an elastic job must take some time")
        return runtime

    def __str__(self) -> str:
        return f"{TIME.spell(self.runtime)} s at {BANDWIDTH.spell(self.bandwidth)}"


class ElasticJobRecord(SubmissionRecord):
    """An elastic job: a number of VMs, and a profile of runtimes at several bandwidths."""

    misplaced: ClassVar = dict.fromkeys(
        ("walltime", "runtime", "containers", "links", "network_share"),
        "is not for an elastic job, which has vms and a profile instead",
    )

    vms: Annotated[int, parsed_by(whole_number, 1, MAX_VMS)]
    reward: Annotated[float, parsed_by(plain_number, 0, MAX_REWARD)] = 1.0
    bandwidth: Annotated[int | None, PlainValidator(BANDWIDTH.parse)] = None
    profile: Items[OptionRecord] = ()

    def sorted_profile(self) -> list[OptionRecord]:
        """Return the options by rising bandwidth, and check that the runtimes do not rise."""
        if not self.profile:
            example = "profile: [{bandwidth: 100Mbps, runtime: 60}]"
            raise FieldError(("profile",), f"needs one or more options, as in {example}")
        ordered = sorted(enumerate(self.profile), key=lambda pair: pair[1].bandwidth)
        for (_, lower), (position, higher) in pairwise(ordered):
            if higher.bandwidth == lower.bandwidth:
                cause = f"{BANDWIDTH.spell(lower.bandwidth)} is in this profile twice"
                raise FieldError(("profile", position), cause)
            if higher.runtime > lower.runtime:
                raise FieldError(
                    ("profile", position),
                    f"{higher} is slower than {lower}. A profile must be monotone: more "
                    "bandwidth never takes longer.",
                )
        return [option for _, option in ordered]

    def request(self) -> Request:
        """Return the job as a request with one VM, which `with_all_vms` repeats."""
        options = self.sorted_profile()
        bandwidths = [option.bandwidth for option in options]
        if self.bandwidth is None:
            nominal = (len(options) - 1) // 2
        elif self.bandwidth in bandwidths:
            nominal = bandwidths.index(self.bandwidth)
        else:
            given = quoted(BANDWIDTH.spell(self.bandwidth))
            cause = f"{given} is not the bandwidth of any option in the profile"
            raise FieldError(("bandwidth",), cause)
        more = {
            "vms": self.vms,
            "reward": self.reward,
            "nominal": nominal,
            "profile_bandwidth": bandwidths,
            "profile_time": [option.runtime for option in options],
        }
        time = options[nominal].runtime
        times = self.submit, time, time, self.deadline
        return Request(self.id, *times, [VM], [], more | self.labels())


def request_of(given: Any) -> Request:
    """Validate one item of `requests`, as an elastic job if it has vms or a profile."""
    is_elastic = isinstance(given, dict) and ("vms" in given or "profile" in given)
    return (ElasticJobRecord if is_elastic else RequestRecord).model_validate(given).request()


class WorkloadFile(Record, extra="forbid"):
    requests: Items[Annotated[Request, PlainValidator(request_of)]] = ()


def with_all_vms(frames: WorkloadFrames) -> WorkloadFrames:
    """Give each elastic job all its VMs, each a container in a pod of its own."""
    if "vms" not in frames.requests:
        return frames
    if (total := (vms := frames.requests["vms"]).sum()) > MAX_ROWS:
        raise FieldError(("requests",), f"hold {total:,} VMs; the limit is {MAX_ROWS:,}")
    many, *_ = frames.repeated(vms.fill_null(1).gather(frames.containers["request"]).to_numpy())
    named = many.containers.with_columns(
        pl.when(pl.col(name) == "").then(pl.format(form, "pod")).otherwise(name).alias(name)
        for name, form in (("name", "c{}"), ("pod_name", "p{}"))
    )
    return replace(many, requests=many.requests.drop("vms"), containers=named)


def named_frames(requests: Sequence[Request], key: str, noun: str) -> WorkloadFrames:
    """Make the frames of the requests that are listed under `key`, each with a name of its own."""
    names = unique_names([request.name for request in requests], key, noun)
    return from_requests(r._replace(name=name) for r, name in zip(requests, names, strict=True))


def read(source: Source, options: ReadOptions) -> Reading:
    document = source.document()
    with errors_at(Place(document)):
        if not isinstance(content := document.load(), dict) or not content:
            raise FieldError((), "is not a gpuacs workload file, which starts with requests:")
        requests = WorkloadFile.model_validate(content).requests
        frames = with_all_vms(named_frames(requests, "requests", "request"))
    tally, listed = RowTally(len(requests)), content["requests"] or ()
    note_walltimes(tally, sum(r.get("walltime") is None and "vms" not in r for r in listed))
    return Reading(frames, tally)
