"""The `failures` section: what fails and when, and the checkpoints that limit the loss."""

import re
from typing import Annotated, Any, ClassVar, Self

from pydantic import model_validator

from gpuacs.build.conditions import Checkpoints, FailureRate, Failures
from gpuacs.datacenter.arrays import MAX_SERVERS
from gpuacs.errors import quoted
from gpuacs.scenario.fields import (
    DATE,
    NAME,
    TEXT,
    Parser,
    Seconds,
    Section,
    Sparse,
    absolute_path,
    amount,
    any_of,
    check_name,
    one_of,
    setting,
    whole,
)
from gpuacs.text.header import Style
from gpuacs.text.units import TIME
from gpuacs.text.validation import FieldError

FORMULAS = ("young", "daly")
SPAN = amount(TIME)
ABOVE_0 = SPAN.schema | {"exclusiveMinimum": 0}


def positive_time(given: Any) -> Any:
    if not TIME.parse(given):
        raise ValueError(f"{quoted(given)} is not above 0. For none, set it to null.")
    return SPAN.parse(given)


def interval(given: Any) -> Any:
    if isinstance(given, str) and not re.search("[0-9]", given):
        return check_name(given, "time, such as 15min, or a formula", FORMULAS)
    return positive_time(given)


def time_or_date(given: Any) -> Any:
    return DATE.parse(given) if re.match("[0-9]+[-/]", str(given)) else SPAN.parse(given)


Positive = Annotated[int | float, Parser(positive_time, ABOVE_0)]
INTERVAL = Parser(interval, any_of(ABOVE_0, one_of("formula", FORMULAS).schema))


class TableStyle(Sparse):
    """The keys that settle what is ambiguous in a section's own table."""

    decimal: Annotated[str, one_of("decimal mark", ("point", "comma"))] | None = setting(
        None, "The decimal mark of this section's files, if a number such as 1,234 is ambiguous."
    )
    date_order: Annotated[str, one_of("date order", ("day_first", "month_first"))] | None = setting(
        None, "The order of this section's dates, if one such as 01/02/2024 is ambiguous."
    )

    @property
    def style(self) -> Style:
        return Style(decimal=self.decimal, date_order=self.date_order)


class RateSettings(Section):
    mtbf: Positive | None = setting(None, "The mean time for which each one is up.")
    repair: Seconds = setting(0, "The mean time for which it is then down. 0 is instant.")


class CheckpointSettings(Section):
    interval: Annotated[int | float | str, INTERVAL] | None = setting(
        None, "The work between two checkpoints: a time, or young or daly for each request's size."
    )
    cost: Seconds = setting(0, "How long one checkpoint takes.")
    restart: Seconds = setting(0, "How long a request takes to restart after an interruption.")

    def build(self, mtbf: int) -> Checkpoints:
        given = self.interval
        every = given if isinstance(given, str) else TIME.parse(given or 0)
        return Checkpoints(every, TIME.parse(self.cost), TIME.parse(self.restart), mtbf)


class FailureSettings(TableStyle):
    seldom: ClassVar = (
        *("switches", "links", "trace", "system", "trace_servers", "start", "checkpoint"),
        *TableStyle.model_fields,
    )
    misplaced: ClassVar = dict.fromkeys(
        CheckpointSettings.model_fields, "belongs under failures.checkpoint"
    )

    mtbf: Positive | None = setting(None, "The mean time for which each server is up.")
    repair: Seconds = setting(0, "The mean time for which it is then down. 0 is instant.")
    switches: RateSettings | None = setting(None, "Makes each switch fail at random.")
    links: RateSettings | None = setting(None, "Makes each link of the network fail at random.")
    trace: Annotated[str, Parser(absolute_path, TEXT)] | None = setting(
        None, "A file of faults: InfiniteHBD's, LANL's, or a table of server, down and up."
    )
    system: Annotated[str, NAME] | None = setting(None, "Which system of LANL's file to replay.")
    trace_servers: Annotated[int, whole(1, MAX_SERVERS)] | None = setting(
        None, "How many servers the trace watched, counting those that never failed."
    )
    start: (
        Annotated[int | float | str, Parser(time_or_date, any_of(SPAN.schema, DATE.schema))] | None
    ) = setting(None, "The trace's time or date at which the run's clock shows 0.")
    checkpoint: CheckpointSettings | None = setting(
        None, "Lets a request keep some of its work when it fails or is preempted."
    )

    @model_validator(mode="after")
    def has_what_its_keys_need(self) -> Self:
        for key in ("system", "trace_servers", "start"):
            if getattr(self, key) is not None and not self.trace:
                raise FieldError((key,), "is for a trace of faults. Set failures.trace too.")
        if self.checkpoint and (formula := self.checkpoint.interval) in FORMULAS:
            for is_given, needed in (
                (self.mtbf or self.trace, "failures.mtbf or failures.trace"),
                (self.checkpoint.cost, "a failures.checkpoint.cost above 0"),
            ):
                if not is_given:
                    raise FieldError(("checkpoint", "interval"), f"{formula} needs {needed}")
        return self

    @property
    def rates(self) -> list[FailureRate | None]:
        """The rates of the servers, the switches and the links."""
        return [
            FailureRate(TIME.parse(each.mtbf), TIME.parse(each.repair))
            if each and each.mtbf
            else None
            for each in (self, self.switches, self.links)
        ]

    @property
    def depends_on_seed(self) -> bool:
        return any(self.rates)

    @property
    def has_outages(self) -> bool:
        return bool(self.trace) or self.depends_on_seed

    def build(self, traced_mtbf: float | None = None) -> Failures:
        """Build the section. A trace's failures add to the random ones in Young's formula."""
        servers, switches, links = self.rates
        means = [each for each in (servers and servers.mtbf, traced_mtbf) if each]
        mtbf = round(1 / sum(1 / each for each in means)) if means else TIME.most
        checkpoints = self.checkpoint.build(mtbf) if self.checkpoint else Checkpoints()
        return Failures(servers, switches, links, checkpoints)
