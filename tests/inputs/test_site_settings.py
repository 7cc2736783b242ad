"""Settings of a site that would otherwise be dropped in silence."""

import pytest

from gpuacs.errors import InputError
from gpuacs.inputs import Inputs
from gpuacs.scenario.model import Scenario
from tests.conftest import ROOT

LOG = {"trace": str(ROOT / "configs/sites/jobs.csv")}
CONF = {"conf": str(ROOT / "configs/sites/slurm.conf")}


def test_a_route_needs_a_partition_of_the_site():
    scenario = Scenario(slurm=CONF, workload=LOG | {"route": [{"partition": "bacth"}]})
    with pytest.raises(InputError, match=r"is not a partition.*batch"):
        Inputs.read([scenario])


def test_an_option_of_a_pass_that_does_not_run_gets_a_note(caplog):
    slurm = CONF | {"parameters": {"bf_max_job_test": 1}}
    Inputs.read([Scenario(slurm=slurm, workload=LOG, scheduler={"dispatch": "easy"})])
    assert "bf_max_job_test has no effect under the dispatch easy" in caplog.text
