"""Folders of results, made without Ray."""

from itertools import product

import gpuacs
from gpuacs.inputs import Inputs
from gpuacs.scenario.layers import layer_of_options
from pipeline import statistics, store
from pipeline.execution.worker import Worker
from pipeline.records import distributions_table, runs_table
from pipeline.study import read_study

SCRIPT = "<script>document.title='$ran^$'</script>"
CROWDED = {
    "datacenter.k": 4,
    "workload": {"requests": 300, "arrival_window": 200, "bandwidth": ["1Mbps", "100Mbps"]},
    "scheduler.dispatch": "immediate",
}


def sweep_into(folder, source, *options, alter=lambda name, repetition, outcome: outcome):
    study = read_study(source, layer_of_options(options))
    inputs = Inputs.read([each.scenario for each in study.configurations])
    worker, outcomes = Worker(inputs, study.time_limit, gpu_only=False, host_bytes=0), {}
    for (index, each), number in product(enumerate(study.configurations), range(study.repetitions)):
        (outcome,), _ = worker.run([each.repetition(number)])
        outcomes[index, number] = alter(each.name, number, outcome)
    runs = runs_table(study, inputs, outcomes)
    result = store.SweepResult(study.name, folder, runs, statistics.summarise(runs))
    store.save(result, study, distributions_table(runs, outcomes))
    return folder


def run_into(folder, scenario):
    gpuacs.simulate(scenario).save(folder)
    return folder
