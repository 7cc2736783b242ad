"""Runs with what no setting gives: servers that fail, further resources, and a host's passes."""

from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np

from gpuacs import Result, Scenario
from gpuacs.build.conditions import Downtimes
from gpuacs.build.requests import pack_requests
from gpuacs.build.world import new_world
from gpuacs.inputs import Inputs
from gpuacs.scale import SECOND
from gpuacs.simulation.execution import complete
from gpuacs.simulation.preparation import Preparer
from gpuacs.workload.arrays import owners
from tests.cases import write_workload


def prepared(settings, requests=None, dispatch=None, **changes):
    with TemporaryDirectory() as folder:
        traced = {} if requests is None else {"workload": write_workload(folder, requests)}
        scenario = Scenario(**settings | traced)
        run = Preparer(Inputs.read([scenario]))(scenario)
    scheduler = run.problem.scheduler
    scheduler = replace(scheduler, dispatch=dispatch or scheduler.dispatch)
    run.problem = replace(run.problem, scheduler=scheduler, **changes)
    run.world = new_world(run.problem)
    return run


def rebuilt(run, of_workload, **changes):
    """The same run, with some arrays of its workload and some fields of its problem replaced."""
    workload = replace(run.workload, **of_workload)
    run.problem = replace(
        run.problem, workload=workload, requests=pack_requests(workload), **changes
    )
    run.world = new_world(run.problem)
    return run


def result_of(run):
    complete([run], "cpu")
    return Result(run, "cpu", 0.0)


def downtimes(*rows):
    """Each row is a server, and the seconds at which it goes down and comes up."""
    server, down, up = np.array(rows, np.int64).T
    return Downtimes(server.astype(np.int32), down * SECOND, up * SECOND)


def holdings(run):
    """The server, CPU, start and end of each pod of each attempt."""
    last, earlier, attempts = run.world.allocations, run.world.logs.allocations, run.attempts
    request = owners(run.workload.first_pod)
    pods, rows = np.flatnonzero(run.accepted[request]), slice(earlier.count)
    request, attempt = request[pods], earlier.attempt[rows]
    return (
        np.concatenate((last.server[pods], earlier.server[rows])),
        np.concatenate((last.cpu[pods], earlier.cpu[rows])),
        np.concatenate((run.world.schedule.decided_at[request], attempts.start[attempt])),
        np.concatenate((run.finish[request], attempts.end[attempt])),
    )
