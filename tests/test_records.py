from dataclasses import FrozenInstanceError, field, replace

import pytest

from gpuacs.records import record


@record(frozen=True)
class Job:
    cores: int
    user: str = "ada"
    tags: list = field(default_factory=list)


def test_a_record_is_made_copied_and_shown_as_a_dataclass_is():
    job = Job(4)
    assert repr(replace(job, user="noor")) == "Job(cores=4, user='noor', tags=[])"
    assert job.tags is not Job(cores=4).tags
    with pytest.raises(FrozenInstanceError):
        job.cores = 2


@pytest.mark.parametrize(
    ("values", "named"), [((), {}), ((1, "", [], 2), {}), ((1,), {"cores": 1}), ((1,), {"gpu": 1})]
)
def test_a_missing_repeated_or_unknown_field_is_an_error(values, named):
    with pytest.raises(TypeError, match="Job"):
        Job(*values, **named)
