"""What the sections of a scenario add to its problem, once that has its requests and servers.

To add a section, write a function like these, and list it in `SECTIONS`.
"""

from dataclasses import replace

from gpuacs.build.problem import Problem
from gpuacs.build.virtualization import pack_nodes
from gpuacs.inputs.energy import with_energy
from gpuacs.inputs.failures import with_failures
from gpuacs.inputs.files import InputFiles
from gpuacs.inputs.neighbours import classed, leases_for
from gpuacs.scenario.model import Scenario


def with_datacenter(files: InputFiles, scenario: Scenario, problem: Problem) -> Problem:
    settings = scenario.datacenter
    power_down = settings.power_down.build() if settings.power_down else None
    return replace(problem, shares_cables=settings.sharing == "max_min", power_down=power_down)


def with_interference(files: InputFiles, scenario: Scenario, problem: Problem) -> Problem:
    if not scenario.interference:
        return problem
    matrix = files.matrix(scenario.interference)
    workload = classed(problem.workload, scenario.workload, matrix, scenario.seed)
    return replace(problem, workload=workload, matrix=matrix)


def with_virtualization(files: InputFiles, scenario: Scenario, problem: Problem) -> Problem:
    if not scenario.virtualization:
        return problem
    leases = leases_for(scenario.virtualization, problem.packed.datacenter, problem.workload)
    return replace(problem, packed=pack_nodes(leases), leases=leases)


SECTIONS = with_datacenter, with_interference, with_virtualization, with_failures, with_energy
