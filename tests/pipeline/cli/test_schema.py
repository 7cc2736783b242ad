"""The JSON Schemas say what the code does, to an independent validator."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from functools import cache, reduce
from typing import Annotated, get_args, get_origin

import pytest
from jsonschema import Draft7Validator
from pydantic import TypeAdapter

import gpuacs
from gpuacs.scenario.fabrics import TOPOLOGIES
from gpuacs.scenario.fields import Section
from gpuacs.scenario.sources import as_scenario, shipped
from gpuacs.scenario.topologies import Topology
from gpuacs.scenario.workload import TRACE_KEYS
from gpuacs.text import yaml12
from pipeline.cli.json_schemas import SCHEMAS, text_of
from pipeline.study import model as study
from tests.manual.pages import PAGES, blocks_of


@cache
def validator(kind):
    return Draft7Validator(json.loads(text_of(kind)))


def faults(kind, document):
    return [error.message for error in validator(kind).iter_errors(document)]


def models_in(annotation):
    """Leaves out those in lists, and those under names that users choose."""
    if annotation is Topology:
        yield from TOPOLOGIES.values()
    elif isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    elif get_origin(annotation) not in (tuple, dict):
        for each in get_args(annotation):
            yield from models_in(each)


def fields_by_key(model):
    found = defaultdict(list)
    for name, field in model.model_fields.items():
        found[name].append(field)
        for inner in models_in(field.annotation):
            for key, fields in fields_by_key(inner).items():
                found[f"{name}.{key}"] += fields
    return found


FIELDS = fields_by_key(gpuacs.Scenario)
DEFINITIONS = {
    key: validator("scenario").schema["definitions"][f"scenario.{key}"] for key in FIELDS
}


def written():
    for kind in SCHEMAS:
        for name, path in shipped(kind).items():
            yield pytest.param(kind, path.read_text("utf-8"), id=name)
        for page in PAGES:
            blocks = [block for block in blocks_of(page) if block.kind == kind]
            yield from (pytest.param(kind, block.text, id=page.name) for block in blocks)


@pytest.mark.parametrize("kind", SCHEMAS)
def test_the_command_prints_a_valid_schema(kind, cli):
    printed = cli("schema", kind).stdout
    Draft7Validator.check_schema(schema := json.loads(printed))
    assert set(re.findall(r'"#/definitions/(.*?)"', printed)) <= schema["definitions"].keys()


def test_an_unknown_kind_is_bad_input():
    with pytest.raises(gpuacs.InputError, match="Choose from: scenario, study"):
        text_of("studies")


def descriptions_in(schema):
    """Yields each key that a mapping takes, and its description or that of its definition."""
    if isinstance(schema, dict):
        if schema.get("additionalProperties") is False:
            for key, value in schema.get("properties", {}).items():
                name = value.get("$ref", "").rpartition("/")[2]
                target = validator("study").schema["definitions"].get(name, value)
                yield key, target.get("description", "")
        schema = list(schema.values())
    for each in schema if isinstance(schema, list) else ():
        yield from descriptions_in(each)


def test_every_key_is_offered_with_its_meaning():
    assert validator("scenario").schema["properties"].keys() == FIELDS.keys()
    assert validator("study").schema["properties"].keys() == set(study.KEYS)
    meanings = set(descriptions_in(validator("study").schema))
    assert {"trials", "step", "share", "max", "source"} <= {key for key, _ in meanings}
    assert [key for key, meaning in meanings if not meaning.endswith(".")] == []


def test_the_manual_names_every_key():
    words = set(re.findall(r"\w+", " ".join(page.read_text("utf-8") for page in PAGES)))
    assert [key for key in FIELDS if key.rpartition(".")[2] not in words] == []


@pytest.mark.parametrize(("kind", "text"), list(written()))
def test_shipped_files_and_examples_pass_but_not_with_a_typo(kind, text):
    assert faults(kind, yaml12.load(text)) == []
    assert faults(kind, yaml12.load(re.sub(r"(?m)^(\w+)", r"\1x", text, count=1)))


def test_what_gpuacs_saves_passes():
    for name in shipped("scenario"):
        assert faults("scenario", as_scenario(name).settings()) == []
    for name in ("locality", "affinity", "migrations", "elastic-bandwidth", "placement"):
        saved = study.read_study(name, []).settings()
        saved["variants"] = dict(list(saved["variants"].items())[::7])
        assert faults("study", json.loads(json.dumps(saved))) == []


PROBES = [
    *(None, True, -1, 0, 0.001, 0.5, 1, 2, 3, 18, 19, 100, 101, 128, 130, 10**6, 10**6 + 1),
    *(2**19, 2**19 + 1, 5 * 10**7, 5 * 10**7 + 1, 10**11 + 1, 10**12 + 1, 2**63 - 1, 2**63),
    *("1", "yes", "500m", "2 cores", "4GiB", "4Gi", "4gb", "256G", "4Gb", "1.5Gbps", "10Gbit/s"),
    *("10MB/s", "90min", "2h", "nonsense", "", "a.py:f", "a.py", "a,b"),
    *([], [1], [1, 2], [1, 2, 3], ["1GB", "2GB"], ["1Mbps", "2Mbps"], ["1h", None], ["a", "b"]),
]
# The probes on which a key's schema and its fields rightly differ.
DIFFERENCES = {
    "datacenter.k": [3, 19, 101, "1"],  # it must be even
    "datacenter.n": ["1"],  # a schema cannot bound a number in quotes
    "datacenter.server": [None],  # a heading with nothing under it
}
# It chooses the model; a file must exist; the system knows the zones.
UNPROBED = ("datacenter.topology", "interference.matrix", "workload.timezone")
SECTIONS = ("datacenter", "workload", "scheduler")  # their keys are probed


def is_taken(adapters, value):
    for adapter in adapters:
        with suppress(ValueError):
            adapter.validate_python(value)
            return True
    return False


def names_in(value):
    if isinstance(value, dict):
        return [
            *value.get("enum", ()),
            *filter(None, [value.get("const")]),
            *names_in(list(value.values())),
        ]
    return [name for each in value for name in names_in(each)] if isinstance(value, list) else []


NAMES = sorted(set(names_in(DEFINITIONS)))


@pytest.mark.parametrize("key", [key for key in FIELDS if key not in (*UNPROBED, *SECTIONS)])
def test_a_key_takes_the_values_that_its_fields_take(key):
    fields = FIELDS[key]
    adapters = [TypeAdapter(Annotated[each.annotation, *each.metadata, None]) for each in fields]
    probes = [*PROBES, *NAMES]
    is_valid = validator("scenario").is_valid
    differing = [each for each in probes if is_taken(adapters, each) != is_valid({key: each})]
    assert differing == DIFFERENCES.get(key, [])


NAMING = [key for key in FIELDS if names_in(DEFINITIONS[key]) and key != "workload.fill"]


@pytest.mark.parametrize("key", NAMING)
def test_a_key_lists_the_names_that_its_error_message_offers(key):
    beside = {"workload.trace": "log"} if key.removeprefix("workload.") in TRACE_KEYS else {}
    beside |= {"datacenter.file": "graph"} if key == "datacenter.format" else {}
    beside |= {"scheduler.dispatch": "jsa"} if key == "scheduler.priority" else {}
    with pytest.raises(gpuacs.InputError, match="Choose from") as raised:
        as_scenario(beside | {key: "?"})
    offered = re.findall(r"\w+", str(raised.value).partition("Choose from")[2])
    assert set(offered) <= set(names_in(DEFINITIONS[key]))


@pytest.mark.parametrize("key", ["scheduler.weights.cpu", "datacenter.server.power.empty"])
def test_a_key_may_be_dotted_in_any_way(key):
    parts = key.split(".")
    for cuts in range(2 ** (len(parts) - 1)):
        joined = "".join(part + " ."[cuts >> i & 1] for i, part in enumerate(parts)).split()

        def nested(value, names=joined):
            return reduce(lambda inner, name: {name: inner}, reversed(names), value)

        assert faults("scenario", nested(1)) == []
        assert faults("study", {"base": nested(1), "grid": nested([1, 2])}) == []
        assert faults("study", {"tune": {"minimize": key, "search": nested([1, 2])}}) == []
        assert faults("scenario", nested("x")) and faults("study", {"grid": nested(["x"])})
        assert faults("scenario", nested(1, [*joined[:-1], f"{joined[-1]}x"]))


def tuning(text):
    return f"tune: {{maximize: utility, search: {{{text}}}}}"


def aiming(text):
    return f"tune: {{search: {{scheduler.weights: simplex}}, {text}}}"


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("base: {scheduler: {placement: topsis}}", "topsis", "topsys"),
        ("base: {scheduler.queue: 'my.py:order'}", ":order", ""),
        ("base: {scheduler.parameters.near: 0.5}", "0.5", "far"),
        ("base: {datacenter.server: [{ram: 1TB, count: 2}, {}]}", "count", "cuont"),
        ("base: {datacenter.server.ram: 256GB}", "256GB", "256G"),
        ("base: {workload.columns: {ram_mib: Peak}}", "ram_mib", "rma_mib"),
        ("base: {workload.columns.submit: Queued}", "submit", "sumbit"),
        ("base: {interference: {matrix: {a: {a: 0.5}}}}", "0.5", "1.5"),
        ("base: {virtualization: {node.cpu: 8}}", "node.", "nodes."),
        ("variants: {a: {workload: {generator: elastic, mean_vms: 5}}}", "mean_vms", "vms"),
        ("grid: {scheduler.queue: [fcfs, spf]}", "spf", "sjf"),
        ("grid: {scheduler.queue: [fcfs]}", "[fcfs]", "fcfs"),
        ("grid: {workload.first: [1, 2]}", "workload.first", "seed"),
        ("grid: {'workload.pods, workload.containers': [1, 2]}", "containers", "container"),
        ("grid: {workload: {'pods,containers': [1, 2]}}", "pods", "pod"),
        ("grid: {virtualization: [null, {ratio: 2}]}", "ratio", "ration"),
        ("metric: mean_delay", "mean_delay", "delay"),
        ("published: {source: a, values: {b: {utility: 1}}}", "utility", "utilty"),
        (tuning("datacenter.k: [4, 8]"), "datacenter.k", "datacenter.kk"),
        (tuning("datacenter.k: [4, 8]"), "4, 8", "4, 6, 8"),
        (tuning("'datacenter.fanout[0]': [1, 9]"), "fanout", "fanot"),
        (tuning("datacenter.bandwidth: {low: 1Mbps, high: 1Gbps, log: true}"), "log", "logs"),
        (tuning("datacenter.bandwidth: {low: 1Mbps, high: 1Gbps}"), "1Gbps", "1GB"),
        (tuning("scheduler.queue: {choice: [fcfs, spf]}"), "spf", "sjf"),
        (tuning("scheduler.queue: {choice: [fcfs, spf]}"), "{choice: [fcfs, spf]}", "[fcfs, spf]"),
        (tuning("scheduler.parameters: {simplex: [a, b]}"), "{simplex: [a, b]}", "simplex"),
        (tuning("scheduler.parameters.a: [-1, 1]"), "[-1, 1]", "1"),
        (aiming("minimize: [servers, mean_delay]"), "servers", "server"),
        (aiming("minimize: servers, constraints: {utility: {min: 99%}}"), "{min", "{least"),
        (aiming("minimize: servers, constraints: {mean_delay: {max: 5s}}"), "mean_", ""),
        (aiming("minimize: servers, trials: 5"), "minimize: servers, ", ""),
        (aiming("minimize: servers") + "\nname: utility", "name", "metric"),
    ],
)
def test_a_slip_is_marked(text, right, wrong):
    assert faults("study", yaml12.load(text)) == []
    assert faults("study", yaml12.load(text.replace(right, wrong)))
