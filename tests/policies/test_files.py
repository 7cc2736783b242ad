"""Policies in files: their faults, their identity, and what is kept of them."""

import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

import gpuacs
from gpuacs.audit.files import read
from gpuacs.policies import files
from gpuacs.scenario.layers import layer_of, resolve
from gpuacs.text.document import Place
from tests.conftest import ROOT, user_environment

SMALL = {"datacenter.k": 4, "workload.requests": 40, "workload.arrival_window": 20}
MANUAL = "\n\n".join(
    block
    for block in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "policies.md").read_text(), re.S
    )
    if "def " in block
)


@pytest.fixture
def policy(tmp_path):
    def write(text, name="score", encoding="utf-8"):
        (tmp_path / "my policy.py").write_bytes(text.encode(encoding))
        return f"{tmp_path / 'my policy.py'}:{name}"

    return write


def run(**scheduler):
    return gpuacs.simulate(SMALL | {"scheduler": scheduler})


def digest(named):
    path, name = files.split(named)
    return files.load(ROOT / path, name, "placement").digest


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return (", ":4: '(' was never closed"),
        (
            "x = 1\n    return server.free_cpus",
            ':5: cannot be compiled: a server has no free_cpus. Did you mean "free_cpu"?',
        ),
        (
            "return f(pod)\ndef f(pod):\n    return pod.gpu + 'a'",
            ":6: cannot be compiled: there is",
        ),
        ("return undefined", ":4: cannot be compiled: undefined is not defined"),
        ("print(1)\n    return 0", ":4: cannot be compiled: it prints"),
        ("assert pod.gpu\n    return 0", ":4: cannot be compiled: it prints, raises or asserts"),
        ("return W['a']\nW = {'a': 1}", ":4: cannot be compiled: W is a dict"),
        ("global n\n    n = 1", ":5: cannot be compiled: it changes what is outside it"),
        ("return sum(x for x in (1, 2))", ":4: cannot be compiled: it has a generator"),
        ("if pod.gpu:\n        return 1", ":3: cannot be compiled: it must return a number"),
        ("return random.random()", ":3: cannot be compiled: it needs Python or Numba"),
        ("return 0\nx = 1 / 0", ":5: ZeroDivisionError"),
        (
            "return 0\ngpuacs.simulate({'scheduler.placement': __file__ + ':score'})",
            ":5: runs a simulation as it is loaded",
        ),
        (
            "return 0\nscores = score\ndel score",
            ': has no function named score. Did you mean "scores"?',
        ),
        (
            "return 0\n@gpuacs.placement\ndef other(pod): pass",
            ":5: a placement function takes server and pod",
        ),
    ],
)
def test_a_fault_is_told_with_its_own_line(policy, body, message):
    named = policy(f"import random, gpuacs  # one\n\ndef score(server, pod):\n    {body}\n")
    with pytest.raises(gpuacs.InputError, match=re.escape(f"my policy.py{message}")):
        run(placement=named)


@pytest.mark.parametrize(
    ("scheduler", "message"),
    [
        ({"placement": "mine.py"}, "is not FILE.py:NAME"),
        ({"placement": "own"}, "is not a placement"),
        ({"placement": "absent.py:score"}, "absent.py: No such file"),
        ({"placement": "locality", "groups": "mcl"}, "groups cannot be combined with locality"),
        ({"parameters": {"weight": 1}}, "scheduler.parameters.weight: no function takes this"),
        ({"parameters": {"weight": "a"}}, "scheduler.parameters.weight"),
    ],
)
def test_bad_settings_are_refused(scheduler, message):
    with pytest.raises(gpuacs.InputError, match=re.escape(message)):
        run(**scheduler)


def test_a_built_in_placement_drops_the_parameters_of_the_function_that_it_replaces():
    layers = (
        {"scheduler": {"placement": "a.py:f", "parameters": {"x": 1}}},
        {"scheduler.placement": "ahp"},
    )
    assert resolve(layer_of(each, Place()) for each in layers) == gpuacs.Scenario()


def test_a_policy_is_known_by_all_that_it_uses_and_nothing_else(policy, tmp_path):
    text = "from my_costs import cost\ndef score(server, pod):\n    return cost(pod)  # é\n"

    def with_factor(factor, text=text, **options):
        (tmp_path / "my_costs.py").write_text(f"F = {factor}\ndef cost(pod): return F * pod.gpu\n")
        return digest(policy(text, **options))

    first = with_factor(1)
    assert with_factor(1, f"# a note\nunused = 2\n{text}") == first
    assert with_factor(1, text.replace("\n", "\r\n"), encoding="utf-16") == first
    assert with_factor(1, encoding="utf-8-sig") == with_factor(1, encoding="cp1252") == first
    assert with_factor(2) != first
    with pytest.raises(gpuacs.InputError, match="from my_costs import"):
        with_factor(1, "import my_costs\ndef score(server, pod): return my_costs.F")


def test_two_folders_may_each_have_a_helper_of_one_name(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "my_costs.py").write_text(f"COST = {ord(folder)}")
        (tmp_path / folder / "p.py").write_text("from my_costs import *\nf = lambda s, p: COST")
    loaded = [files.load(tmp_path / folder / "p.py", "f", "placement") for folder in "ab"]
    assert [code.value()(None, None) for code in loaded] == [97, 98]


def test_the_manuals_policies_run_and_count_in_the_hash(policy):
    results = [
        run(placement=policy(MANUAL)),
        run(placement=policy(MANUAL), parameters={"closeness": 1}),
        run(placement=policy(MANUAL), parameters={"closeness": 0}),
        run(queue=policy(MANUAL, "order")),
        run(queue=policy(MANUAL, "wide_first")),
        run(placement=policy(MANUAL, "worst_fit")),
    ]
    hashes = [each.summary["input_hash"] for each in results]
    assert (hashes[0], len(set(hashes))) == (hashes[1], 5)
    assert results[0].summary["bandwidth_footprint"] < results[2].summary["bandwidth_footprint"]
    assert results[5].containers.equals(run(placement="worst_fit").containers)


def test_opening_a_result_runs_no_code(policy, tmp_path):
    run(queue=policy(MANUAL, "order")).save(tmp_path / "out")
    policy("raise SystemExit")
    assert read(tmp_path / "out").summary["requests"] == 40


def test_what_was_typed_at_a_prompt_runs_again_from_its_result(cli, tmp_path):
    typed = f"""
import gpuacs, numpy as np, polars as pl
def with_table(table):
    return lambda server, pod, by=2: table[server.number % 3] * by + server.free_cpu
own = {{"placement": with_table(np.array([0, 1.5, 1])), "queue": -pl.col("walltime")}}
gpuacs.simulate({SMALL} | {{"scheduler": own}}).save("first")
"""
    subprocess.run([sys.executable, "-c", typed], cwd=tmp_path, env=user_environment(), check=True)
    cli("run", "first/scenario.yaml", "--out", "again")
    first, again = read(tmp_path / "first"), read(tmp_path / "again")
    assert first.tables["containers"]["server"][0] % 3 == 1
    assert first.tables["containers"].equals(again.tables["containers"])
    assert first.summary["input_hash"] == again.summary["input_hash"]


SCRIPT = """
import dataclasses, enum, sys
import numpy as np
import gpuacs

print("started")
Aim = enum.Enum("Aim", "SPREAD PACK")
Weights = dataclasses.make_dataclass("Weights", ["cpu"])
AIM, WEIGHTS, USERS, TABLE = Aim.PACK, Weights(2.0), {"ann", "bob", "cy"}, np.loadtxt("table.txt")

def scaled(by):
    def order(requests):
        return requests["walltime"] * by * WEIGHTS.cpu * TABLE[0] + len(USERS) + (AIM == Aim.PACK)
    return order

print(gpuacs.Scenario(scheduler={"queue": scaled(float(sys.argv[1]))}).scheduler.queue)
"""


def test_a_scripts_policy_has_one_id_in_every_process_until_a_value_changes(tmp_path):
    def id_in(folder, table, closure):
        (folder := tmp_path / folder).mkdir()
        (folder / "script.py").write_text(SCRIPT)
        (folder / "table.txt").write_text(table)
        environment = user_environment(PYTHONHASHSEED=str(ord(folder.name)))
        command = [sys.executable, "script.py", closure]
        output = subprocess.check_output(command, cwd=folder, env=environment, text=True)
        assert output.count("started") == 1
        return output

    first = id_in("a", "1 2", "3")
    assert id_in("b", "1 2", "3") == first
    assert first not in (id_in("c", "1 5", "3"), id_in("d", "1 2", "4"))


def helper(requests):
    return requests["walltime"]


def test_a_function_inside_a_librarys_object_is_refused_since_workers_would_lack_it():
    keys = SimpleNamespace(first=helper)
    with pytest.raises(gpuacs.InputError, match="uses keys, a SimpleNamespace that cannot be sent"):
        run(queue=lambda requests: keys.first(requests))
