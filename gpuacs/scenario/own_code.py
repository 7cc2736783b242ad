"""Settings that give a user's own code. Validating one runs nothing, so results open safely."""

from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from gpuacs.errors import quoted
from gpuacs.policies import files
from gpuacs.policies.capture import capture, is_policy
from gpuacs.policies.code import Code
from gpuacs.scenario.fields import SettingError, check_name
from gpuacs.scenario.paths import absolute_path
from gpuacs.text import units

KINDS = {"placement": "placement", "queue": "queue order"}
LARGEST = 1e300


class Values(Mapping[str, float]):
    """Like a dict that cannot change, so that a scenario can be hashed."""

    def __init__(self, values: Mapping[str, float]) -> None:
        self.values_by_name = dict(sorted(values.items()))

    def __getitem__(self, name: str) -> float:
        return self.values_by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.values_by_name)

    def __len__(self) -> int:
        return len(self.values_by_name)

    def __hash__(self) -> int:
        return hash(tuple(self.items()))

    def __repr__(self) -> str:
        return repr(self.values_by_name)


def numbers_by_name(given: Any) -> Values:
    if not isinstance(given, Mapping | None):
        raise ValueError(f"{quoted(given)} is not a mapping of numbers, as in {{weight: 0.5}}")
    values = {}
    for name, value in (given or {}).items():
        try:
            values[str(name)] = float(units.plain_number(value, -LARGEST, LARGEST))
        except ValueError as error:
            raise SettingError((str(name),), str(error)) from None
    return Values(values)


def name_or_code(key: str, names: Collection[str]) -> PlainValidator:
    def check(given: Any) -> Code | str:
        if isinstance(given, Code):
            return given
        if is_policy(given, key):
            return capture(given, key)
        if named := files.split(given):
            return f"{absolute_path(named[0])}:{named[1]}"
        if ".py" in str(given):
            raise ValueError(f"{quoted(given)} is not FILE.py:NAME, as in my_policy.py:score")
        return check_name(given, KINDS[key], names)

    return PlainValidator(check)


def is_own(value: object) -> bool:
    return isinstance(value, Code) or files.split(value) is not None


AS_TEXT = PlainSerializer(str, when_used="json")
Parameters = Annotated[Any, PlainValidator(numbers_by_name), PlainSerializer(dict)]
