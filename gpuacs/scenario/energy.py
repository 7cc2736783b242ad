"""The `energy` section: the carbon intensity and the price of electricity."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import model_validator

from gpuacs.scenario.failures import TableStyle
from gpuacs.scenario.fields import (
    DATE,
    NAME,
    TEXT,
    Parser,
    absolute_path,
    any_of,
    is_path,
    number,
    one_of,
    setting,
)
from gpuacs.text.units import unquoted
from gpuacs.text.validation import FieldError

SERIES = ("carbon", "price")
MOST = 10**9  # for each kWh


def names_a_series(given: object) -> bool:
    return is_path(unquoted(given))


def number_or_path(least: float) -> Parser:
    constant = number(least, MOST)

    def parse(given: Any) -> Any:
        return absolute_path(given) if names_a_series(given) else constant.parse(given)

    return Parser(parse, any_of(constant.schema, TEXT))


class EnergySettings(TableStyle):
    seldom: ClassVar = ("carbon_column", "price_column", *TableStyle.model_fields)

    carbon: Annotated[float | str, number_or_path(0)] | None = setting(
        None, "The carbon intensity in g/kWh: a number, or a file with a series."
    )
    price: Annotated[float | str, number_or_path(-MOST)] | None = setting(
        None, "The price of a kWh: a number, or a file with a series."
    )
    start: Annotated[str, DATE] | None = setting(
        None, "The date at time 0. By default it is the log's own, or else the series' beginning."
    )
    shift: Annotated[str, one_of("series", ("none", *SERIES))] = setting(
        "none", "Makes requests with slack before their deadlines wait for lower carbon or price."
    )
    margin: Annotated[float, number(0, 1)] = setting(
        0.25, "The share of a request's slack, and of the capacity, that such waiting leaves free."
    )
    carbon_column: Annotated[str, NAME] | None = setting(
        None, "The title of the column of intensities, or a part of it, such as direct."
    )
    price_column: Annotated[str, NAME] | None = setting(
        None, "The title of the column of prices, or a part of it."
    )

    @model_validator(mode="after")
    def shifts_by_a_series(self) -> Self:
        if self.shifts and self.shift not in self.files:
            raise FieldError(("shift",), f"needs a file with a series as energy.{self.shift}")
        return self

    @property
    def shifts(self) -> bool:
        return self.shift != "none"

    @property
    def files(self) -> dict[str, str]:
        """The path of each series that is not a constant."""
        return {key: path for key in SERIES if isinstance(path := getattr(self, key), str)}
