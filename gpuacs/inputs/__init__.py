"""The content of the files that scenarios name, read once and then carried wherever they run."""

import hashlib
import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from gpuacs.errors import InputError
from gpuacs.inputs.checks import check_datacenter, check_workloads, notes_on_combinations
from gpuacs.inputs.energy import date_at_zero, notes_on_energy
from gpuacs.inputs.failures import notes_on_failures, replay_digest
from gpuacs.inputs.files import InputFiles
from gpuacs.inputs.policies import OwnPolicies, has_own_order, with_order
from gpuacs.inputs.sites import at_site, notes_on_sites, replay_of, typical_of
from gpuacs.scenario.datacenter import GraphFile, InlineGraph
from gpuacs.scenario.input_files import input_checksums
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.workload import SwimSettings, TraceSettings
from gpuacs.storage.urls import expect_changes
from gpuacs.workload.arrays import Workload

log = logging.getLogger("gpuacs")


@dataclass(frozen=True)
class Inputs(InputFiles):
    """All that a set of scenarios reads from files, so that they can run on any machine."""

    policies: OwnPolicies = field(default_factory=OwnPolicies)
    checksums: dict[str, dict[str, str | None]] = field(default_factory=dict)  # of the files

    @classmethod
    def read(cls, scenarios: Iterable[Scenario]) -> "Inputs":
        """Read and check the scenarios' files. What was skipped or assumed is logged once."""
        expect_changes()
        inputs, scenarios = cls(), list(scenarios)
        datacenters = dict.fromkeys(each.datacenter for each in scenarios)
        notes = [
            note for datacenter in datacenters for note in check_datacenter(inputs, datacenter)
        ]
        for typical in filter(None, map(typical_of, scenarios)):
            inputs.add_trace(typical)
        notes += check_workloads(inputs, scenarios)
        notes += notes_on_sites(inputs, scenarios)
        notes += notes_on_failures(inputs, scenarios)
        notes += notes_on_energy(inputs, scenarios)
        notes += notes_on_combinations(inputs, scenarios)
        inputs.policies.check(dict.fromkeys(each.scheduler for each in scenarios))
        inputs.checksums.update(input_checksums(scenarios))
        for each in scenarios if inputs.policies.stored else ():
            inputs.check_stored_order(each)
        for note in dict.fromkeys(notes):
            log.warning("%s", note)
        expect_changes()  # or the next Scenario would take its defaults from the files as they were
        return inputs

    def workload_of(self, scenario: Scenario) -> Workload:
        """Return the requests of a scenario, drawn or shaped with its seed."""
        settings, layout = scenario.workload, scenario.layout
        if layout.slurm:  # it makes each job's pods
            return at_site(self, replay_of(scenario), self.datacenter(layout)).workload
        return self.requests(settings, scenario.seed, self.ignored(settings, layout), layout)

    def check_stored_order(self, scenario: Scenario) -> None:
        """Refuse to repeat a stored run if the user's queue order now gives another order."""
        scheduler, settings_hash = scenario.scheduler, self.settings_hash(scenario)
        if self.policies.stored_hash(scheduler, settings_hash):
            order = self.policies.order(scheduler, self.workload_of(scenario))
            self.policies.check_repeats(scheduler, with_order(settings_hash, order))

    def hash_of(self, scenario: Scenario, workload: Workload | None = None) -> str:
        """Return the input hash that a run would get now. A user's queue order is run for it."""
        settings_hash, order = self.settings_hash(scenario), None
        if has_own_order(scenario.scheduler):
            with suppress(InputError):  # the run will fail, and say why
                requests = workload or self.workload_of(scenario)
                order = self.policies.order(scenario.scheduler, requests)
        return with_order(settings_hash, order)

    def settings_hash(self, scenario: Scenario) -> str:
        """Return a hash of the settings, in which a file counts by its content, not its path."""
        return self.settings_hashes(scenario, [scenario.seed])[0]

    def settings_hashes(self, scenario: Scenario, seeds: Iterable[int]) -> list[str]:
        """Return the hash that the settings have with each of these seeds."""
        source = {"file", "format", "graph"}
        settings = scenario.model_dump(mode="json", exclude={"datacenter": source, "seed": True})
        if isinstance(scenario.datacenter, GraphFile | InlineGraph):
            settings["datacenter"]["graph"] = self.graph(scenario.datacenter).digest
        if isinstance(scenario.workload, TraceSettings):
            settings["workload"]["trace"] = self.trace(scenario.workload).digest
            if scenario.follows_slurm:  # backfilling rounds on the wall clock
                settings["workload"]["epoch"] = self.trace(scenario.workload).epoch
            if scenario.virtualization:
                settings["workload"]["usage"] = self.trace(scenario.workload).usage_digest
        elif isinstance(scenario.workload, SwimSettings):
            settings["workload"]["trace"] = self.swim(scenario.workload).digest
        if typical := typical_of(scenario):
            settings["scheduler"]["typical"] = self.trace(typical).digest
        if slurm := scenario.slurm:
            kept = {key: settings["slurm"].get(key) for key in ("parameters", "partitions")}
            settings["slurm"] = kept | {"files": self.slurms[slurm.files].digest}
        if scenario.site:  # the first is the default, and the order is that of the servers
            settings["site"]["order"] = list(scenario.site.partitions)
        if scenario.interference:
            settings["interference"] = self.matrix(scenario.interference).digest
        if scenario.failures and scenario.failures.trace:
            settings["failures"]["trace"] = replay_digest(self, scenario)
        if energy := scenario.energy:
            settings["energy"] |= {key: self.series(energy, key).digest for key in energy.files}
            settings["energy"]["start"] = date_at_zero(self, scenario)
        settings["scheduler"] = self.policies.hashed(scenario.scheduler, settings["scheduler"])
        unseeded = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).digest()
        return [hashlib.sha256(b"%b %d" % (unseeded, seed)).hexdigest() for seed in seeds]
