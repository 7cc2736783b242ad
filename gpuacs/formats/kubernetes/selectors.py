"""Labels, selectors, taints and tolerations."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from gpuacs.errors import quoted, suggestion
from gpuacs.formats.kubernetes.objects import ApiRecord
from gpuacs.text.document import as_name
from gpuacs.text.validation import FieldError, Items, Name, parsed_by
from gpuacs.workload.kubernetes import Expression, Selector, Taint, Toleration

NOTHING: Selector = (Expression("", "Exists"),)
OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def as_text(value: object) -> str:
    return "" if value in (None, "") else as_name(value)


def choice(value: object, choices: tuple[str, ...], default: str = "") -> str:
    """Parse one of some words. An empty value stands for the default."""
    if (word := as_text(value)) and word not in choices:
        raise ValueError(f"{quoted(word)} is not allowed here. {suggestion(word, choices)}")
    return word or default


def labels_of(given: Mapping[str, Any]) -> dict[str, str]:
    """Return labels as text. One whose value is a list or a mapping matches nothing."""
    plain = (each for each in given.items() if not isinstance(each[1], dict | list))
    return {key: as_text(value) for key, value in sorted(plain)}


def equal_to(labels: Mapping[str, str]) -> Selector:
    return tuple(Expression(key, "In", (value,)) for key, value in sorted(labels.items()))


Text = Annotated[str, PlainValidator(as_text)]
Effect = Annotated[str, parsed_by(choice, EFFECTS)]


class ExpressionSpec(ApiRecord, extra="forbid"):
    key: Name
    operator: Annotated[str, parsed_by(choice, OPERATORS, "In")]
    values: Items[Text] = ()

    @model_validator(mode="after")
    def check_values(self) -> Self:
        if self.operator in ("Gt", "Lt") and len(self.values) != 1:
            raise FieldError(("values",), f"needs one number for {self.operator}")
        return self

    @property
    def plain(self) -> Expression:
        return Expression(self.key, self.operator, self.values)


class LabelSelector(ApiRecord, extra="forbid"):
    match_labels: dict[str, Text] = Field(default_factory=dict)
    match_expressions: Items[ExpressionSpec] = ()

    @property
    def plain(self) -> Selector:
        return (*equal_to(self.match_labels), *(each.plain for each in self.match_expressions))


class NodeSelectorTerm(ApiRecord, extra="forbid"):
    match_expressions: Items[ExpressionSpec] = ()
    match_fields: Items[ExpressionSpec] = ()

    @property
    def plain(self) -> Selector:
        """Its expressions. A term that has none matches no node."""
        return tuple(each.plain for each in self.match_expressions + self.match_fields) or NOTHING


class TaintSpec(ApiRecord):
    key: Text = ""
    value: Text = ""
    effect: Effect = ""

    @property
    def plain(self) -> Taint:
        return Taint(self.key, self.value, self.effect or "NoSchedule")


class TolerationSpec(TaintSpec):
    operator: Annotated[str, parsed_by(choice, ("Equal", "Exists", "Gt", "Lt"))] = ""

    @property
    def toleration(self) -> Toleration:
        return Toleration(
            self.key, self.value if self.operator in ("", "Equal") else None, self.effect
        )
