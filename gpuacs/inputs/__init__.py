"""The content of the files that scenarios name, read once and then carried wherever they run."""

import hashlib
import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

from gpuacs.inputs.checks import check_site, check_workloads
from gpuacs.inputs.contents import Contents
from gpuacs.own_policies import OwnPolicies
from gpuacs.scenario.elastic_jobs import SwimJobs
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.topologies import Topology
from gpuacs.scenario.workload import Traced

log = logging.getLogger("gpuacs")


@dataclass(frozen=True)
class Inputs(Contents):
    policies: OwnPolicies = field(default_factory=OwnPolicies)

    @classmethod
    def read(cls, scenarios: Iterable[Scenario]) -> "Inputs":
        """Read and check them all. What was skipped or assumed is logged, once."""
        inputs, scenarios = cls(), list(scenarios)
        sites = dict.fromkeys(each.datacenter for each in scenarios)
        notes = [note for site in sites for note in check_site(inputs, site)]
        notes += check_workloads(inputs, scenarios)
        inputs.policies.check(dict.fromkeys(each.scheduler for each in scenarios))
        for note in dict.fromkeys(notes):
            log.warning("%s", note)
        return inputs

    def hash_of(self, scenario: Scenario) -> str:
        """A hash of the settings, in which a file counts by its content and not by its path."""
        settings = scenario.model_dump(mode="json", exclude={"datacenter": {"file", "graph"}})
        if not isinstance(scenario.datacenter, Topology):
            settings["datacenter"]["graph"] = self.graph(scenario.datacenter).digest
        if isinstance(scenario.workload, Traced):
            settings["workload"]["trace"] = self.trace(scenario.workload).digest
            if scenario.virtualization:
                settings["workload"]["usage"] = self.trace(scenario.workload).usage_digest
        elif isinstance(scenario.workload, SwimJobs):
            settings["workload"]["trace"] = self.swim(scenario.workload).digest
        if scenario.interference:
            settings["interference"] = self.matrix(scenario.interference).digest
        settings["scheduler"] = self.policies.hashed(scenario.scheduler, settings["scheduler"])
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
