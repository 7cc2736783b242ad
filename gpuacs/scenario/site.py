"""The `site` section: partitions with machines of their own, caps and outages."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from gpuacs.errors import quoted, suggestion
from gpuacs.scale import CORE
from gpuacs.scenario.fields import (
    NAME,
    Cores,
    Gpus,
    Memory,
    Named,
    Parser,
    Seconds,
    Section,
    Truth,
    check_name,
    setting,
    whole,
)
from gpuacs.site import rules
from gpuacs.text.document import as_name
from gpuacs.text.units import CPU, MEMORY, TIME
from gpuacs.text.validation import FieldError

MAX_PARTITIONS = 2000
MAX_RULES = 10_000  # caps, or outages
Name = Annotated[str, NAME]


class Entry(Section):
    """A mapping that is stored without the keys that it leaves empty."""

    @model_serializer(mode="wrap")
    def without_empty_keys(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialise(self).items() if value is not None}


class PartitionSettings(Entry):
    cpu: Cores | None = setting(None, "The cores of the partition's own machine.")
    ram: Memory | None = setting(None, "The memory of the partition's own machine.")
    gpu: Gpus | None = setting(None, "The GPUs of the partition's own machine.")
    shares: Name | None = setting(None, "Another partition, on whose machine this one runs.")

    @model_validator(mode="after")
    def has_one_machine(self) -> Self:
        if self.shares is None and self.cpu is None:
            raise ValueError("needs cpu for a machine of its own, or shares to use another's")
        if self.shares is not None and (self.cpu, self.ram, self.gpu) != (None, None, None):
            raise FieldError(("shares",), "cannot be set beside a size. Limit its use with a cap.")
        return self

    def size(self) -> tuple[int, int, int]:
        return CPU.parse(self.cpu or 0), MEMORY.parse(self.ram or 0), self.gpu or 0


class CapSettings(Entry):
    user: Name | None = setting(None, 'The user whose jobs are capped, or "*" for each user.')
    account: Name | None = setting(None, 'The account that is capped, or "*" for each account.')
    qos: Name | None = setting(None, 'The QOS that is capped, or "*" for each QOS.')
    partition: Name | None = setting(None, 'The partition that is capped, or "*" for each one.')
    cluster: Name | None = setting(None, 'The cluster that is capped, or "*" for each one.')
    jobs: Annotated[int, whole(0, 2**31)] | None = setting(None, "The most jobs that run at once.")
    cpu: Cores | None = setting(None, "The most cores that the jobs hold at once.")
    gpu: Gpus | None = setting(None, "The most GPUs that the jobs hold at once.")

    @model_validator(mode="after")
    def caps_something(self) -> Self:
        if (self.jobs, self.cpu, self.gpu) == (None, None, None):
            raise ValueError("needs jobs, cpu or gpu, as in {user: ada, cpu: 128}")
        return self

    def build(self) -> rules.Cap:
        labels = {key: name for key in rules.LABELS if (name := getattr(self, key)) is not None}
        cpu = None if self.cpu is None else CPU.parse(self.cpu)
        return rules.Cap(labels, self.jobs, cpu, self.gpu)


class OutageSettings(Entry):
    start: Seconds = setting(..., "When the outage begins, on the clock of the results.")
    end: Seconds = setting(..., "When jobs may start again.")
    partition: Name | None = setting(None, "The partition whose machine is out. By default, all.")
    drains: Truth = setting(True, "Whether a job must wait if its walltime reaches the outage.")

    @model_validator(mode="after")
    def has_length(self) -> Self:
        if self.end <= self.start:
            raise FieldError(("end",), "is no later than start")
        return self

    def build(self) -> rules.Outage:
        start, end = TIME.parse(self.start), TIME.parse(self.end)
        return rules.Outage(start, end, self.partition, self.drains)


def by_name(given: Any) -> Any:
    """Check the partitions' names, and leave out those that are set to null."""
    if not isinstance(given, dict | None):
        raise ValueError(f"{quoted(given)} is not a mapping, as in {{batch: {{cpu: 512}}}}")
    if len(given := given or {}) > MAX_PARTITIONS:
        raise ValueError(f"has {len(given):,} partitions; the limit is {MAX_PARTITIONS:,}")
    return {as_name(name): each for name, each in given.items() if each is not None}


def listed(given: Any) -> Any:
    if not isinstance(given, list | tuple | None):
        raise ValueError(f"{quoted(given)} is not a list")
    if len(given := given or ()) > MAX_RULES:
        raise ValueError(f"has {len(given):,} items; the limit is {MAX_RULES:,}")
    return given


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass
class Provenance:
    """Where settings came from, which does not bear on whether they are equal."""

    is_inferred: bool = field(default=False, compare=False)


class SiteSettings(Section):
    infer: Truth = setting(
        False,
        "Whether the site is inferred from the log, with the other keys set over it. By default it "
        "is, if the log has recorded starts and neither it nor the scenario states a machine.",
    )
    partitions: Annotated[
        dict[str, PartitionSettings],
        BeforeValidator(by_name, json_schema_input_type=dict[str, PartitionSettings | None] | None),
        AfterValidator(lambda given: Named(given)),
    ] = Field(default_factory=Named, description="Each partition's machine, by name.")
    caps: Annotated[
        tuple[CapSettings, ...],
        BeforeValidator(listed, json_schema_input_type=list[CapSettings] | None),
    ] = setting((), "Limits on what some jobs may hold at once.")
    outages: Annotated[
        tuple[OutageSettings, ...],
        BeforeValidator(listed, json_schema_input_type=list[OutageSettings] | None),
    ] = setting((), "Periods in which no job starts.")
    _provenance: Provenance = PrivateAttr(default_factory=Provenance)

    @model_validator(mode="after")
    def names_its_own_partitions(self) -> Self:
        for name, each in self.partitions.items():
            if each.shares is not None and each.shares not in self.machines:
                cause = f"{quoted(each.shares)} is not a partition with a machine of its own."
                advice = suggestion(each.shares, self.machines) if self.machines else ""
                raise FieldError(("partitions", name, "shares"), f"{cause} {advice}".strip())
        for index, outage in enumerate(self.outages):
            if outage.partition is not None and outage.partition not in self.partitions:
                cause = f"{quoted(outage.partition)} is not in site.partitions."
                advice = suggestion(outage.partition, self.partitions) if self.partitions else ""
                raise FieldError(("outages", index, "partition"), f"{cause} {advice}".strip())
        return self

    @property
    def is_inferred(self) -> bool:
        return self._provenance.is_inferred

    def as_inferred(self) -> Self:
        self._provenance.is_inferred = True
        return self

    @property
    def machines(self) -> dict[str, PartitionSettings]:
        """The partitions that have machines of their own."""
        return {name: each for name, each in self.partitions.items() if each.shares is None}

    def describe_partitions(self) -> str:
        cores = counted(sum(each.size()[0] for each in self.machines.values()) // CORE, "core")
        machines = counted(len(self.machines), "machine")
        return f"{counted(len(self.partitions), 'partition')} on {machines}, with {cores} in all"

    def describe(self) -> str:
        """Say in brief what the site has."""
        machines = self.describe_partitions() if self.partitions else "one machine"
        caps, outages = counted(len(self.caps), "cap"), counted(len(self.outages), "outage")
        return f"{machines}; {caps}; {outages}"

    def build(self) -> rules.SiteRules:
        return rules.SiteRules(
            {name: each.size() for name, each in self.machines.items()},
            {name: each.shares or name for name, each in self.partitions.items()},
            [each.build() for each in self.caps],
            [each.build() for each in self.outages],
        )


def spelled(site: rules.SiteRules) -> dict[str, Any]:
    """Return a site's rules as a user would write them. Of too many outages, the longest stay."""
    longest = sorted(site.outages, key=lambda each: each.start - each.end)[:MAX_RULES]

    def partition(name: str, machine: str) -> dict[str, Any]:
        cpu, _, gpu = site.machines[machine]
        return (
            {"cpu": CPU.spell(cpu), "gpu": gpu or None} if name == machine else {"shares": machine}
        )

    return {
        "partitions": {name: partition(name, machine) for name, machine in site.partitions.items()},
        "caps": [
            each.labels
            | {"jobs": each.jobs, "cpu": each.cpu and CPU.spell(each.cpu), "gpu": each.gpu}
            for each in site.caps[:MAX_RULES]
        ],
        "outages": [
            each._asdict() | {"start": TIME.spell(each.start), "end": TIME.spell(each.end)}
            for each in sorted(longest, key=lambda each: each.start)
        ],
    }


WORDS: dict[str, dict[str, bool] | None] = {"infer": {"infer": True}, "none": None}


def from_word(given: Any) -> Any:
    return WORDS[check_name(given, "kind of site", WORDS)] if isinstance(given, str) else given


SiteSection = Annotated[
    SiteSettings | None,
    BeforeValidator(
        from_word,
        json_schema_input_type=SiteSettings
        | Annotated[str, Parser(str, {"enum": list(WORDS)})]
        | None,
    ),
]
