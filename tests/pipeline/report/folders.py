"""Folders of results, made without Ray."""

import gpuacs
from gpuacs.inputs import Inputs
from gpuacs.scenario.layers import layer_of_options
from pipeline.execution.runner import BatchRunner
from pipeline.report.stored import result_in
from pipeline.report.writing import build_report
from pipeline.store import statistics
from pipeline.store.folder import SweepResult, save_sweep
from pipeline.store.groups import summarise_groups
from pipeline.store.rows import RunRows, study_tables
from pipeline.store.tables import part_table
from pipeline.study.model import read_study

SCRIPT = "<script>document.title='$ran^$'</script>"
CROWDED = {
    "datacenter.k": 4,
    "workload": {"requests": 300, "arrival_window": 200, "bandwidth": ["1Mbps", "100Mbps"]},
    "scheduler.dispatch": "immediate",
    "scheduler.on_no_route": "give_up",  # so that placements differ widely
}


def sweep_into(folder, source, *options, alter=lambda name, repetition, outcome: outcome):
    study = read_study(source, layer_of_options(options))
    inputs = Inputs.read([each.scenario for each in study.configurations])
    worker, ended = BatchRunner(inputs, study.time_limit, gpu_only=False, host_bytes=0), []
    for run in range(study.runs):
        (outcome,), _ = worker.run([study.scenario(run)])
        ended.append(
            (run, alter(study.configuration_of(run).name, run % study.repetitions, outcome))
        )
    folder.mkdir(parents=True, exist_ok=True)
    rows = RunRows(study.percentiles, folder)
    positions = rows.append(part_table(study, inputs, ended))
    runs, distributions = study_tables(study, rows.table, rows.spools, positions)
    groups = summarise_groups(distributions.runs)
    result = SweepResult(study.name, folder, runs, statistics.summarise(runs), groups)
    save_sweep(result, study, distributions, inputs)
    return folder


def report_of(folder):
    """The report's content. Drawing its plots takes a second, so that is left out."""
    return build_report(result_in(folder))


def run_into(folder, scenario):
    gpuacs.simulate(scenario).save(folder)
    return folder
