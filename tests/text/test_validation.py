from pathlib import Path
from typing import Annotated

import pytest

from gpuacs import InputError
from gpuacs.text.document import Document, Place
from gpuacs.text.units import whole_number
from gpuacs.text.validation import Items, Microseconds, Name, Record, errors_at, parsed_by


class Step(Record, extra="forbid"):
    name: Name
    runtime: Microseconds = 7
    cores: Annotated[int, parsed_by(whole_number, 1, 8)] = 1


class Plan(Record):
    steps: Items[Step] = ()


def read(text):
    document = Document(Path("plan.yaml"), text)
    with errors_at(Place(document)):
        return Plan.model_validate(document.load())


def test_a_name_keeps_its_spelling_and_a_null_counts_as_missing():
    steps = read("note: x\nsteps: [{name: 010, runtime: }, {name: 1.10, runtime: 2s}]").steps
    assert [(step.name, step.runtime) for step in steps] == [("010", 7), ("1.10", 2_000_000)]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("{name: b, cores: 9}", "steps[1].cores: 9 is not between 1 and 8"),
        ("{nmae: b}", 'steps[1].nmae: unknown key. Did you mean "name"?'),
        ("{name: b, cores 2}", 'steps[1].cores 2: unknown key. Did you mean "cores"?'),
        ("{name: null}", "steps[1]: has no name"),
        ("b", "steps[1]: needs a mapping with the keys name, runtime, cores"),
    ],
)
def test_the_first_fault_is_reported_with_its_line_and_key(step, message):
    with pytest.raises(InputError) as caught:
        read(f"steps:\n  - name: a\n  - {step}\n  - 3\n")
    assert str(caught.value) == f"plan.yaml:3: {message}"


@pytest.mark.parametrize("steps", ["a", "{name: a}", "3"])
def test_only_a_list_passes_for_a_list(steps):
    with pytest.raises(InputError, match=r"plan\.yaml:1: steps: needs a list"):
        read(f"steps: {steps}")


@pytest.mark.parametrize(
    "step", [r'{"name": "\ud800"}', r'{"\ud800": 1}', r'{"name": "a", "cores": "\ud800"}']
)
def test_half_a_surrogate_pair_is_bad_input(step):
    with pytest.raises(InputError, match=r"plan\.yaml:1: .*\\ud800"):
        read(f'{{"steps": [{step}]}}')
