"""The manual's shell commands. Ours run here; one that needs a cluster or an install is checked.

A program that this file does not know is an error.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import redirect_stdout
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from unittest import mock

import typer
import yaml

from benchmarks.cases import ON_ALL_CORES, ON_ONE_CORE
from gpuacs.backends import comparison
from gpuacs.backends.samples import paper_world
from gpuacs.formats.workloads.registry import SACCT_EXPORT
from gpuacs.scenario.layers import layer_of_options
from gpuacs.scenario.workload import TraceSettings
from pipeline.cli import app
from pipeline.study.model import read_study
from pipeline.tuning.search import read_search
from tests.conftest import ROOT

COMMANDS = typer.main.get_command(app).commands
INFRA = ROOT / "infra"
MOST_RUNS = 100  # of a sweep that is really done
SHORT_SEARCH = [f"--set={each}" for each in ("workload.requests=100", "tune.trials=3")]
RAY_OPTIONS = """
import json
from ray.scripts.scripts import cli
known = {"start": cli.commands["start"], "job": cli.commands["job"].commands["submit"]}
print(json.dumps({name: [o for p in each.params for o in p.opts] for name, each in known.items()}))
"""


def commands_in(text):
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        yield from (list(part) for is_and, part in groupby(words, "&&".__eq__) if not is_and)


def run(words):
    program, *arguments = words
    PROGRAMS[program](*arguments)


def values_of(option, words):
    return [value for before, value in pairwise(words) if before == option]


def parsed(command, *arguments):
    return COMMANDS[command].make_context(command, list(arguments)).params


def invoke(*arguments):
    assert not app(list(arguments), standalone_mode=False)


def gpuacs(*words):
    if words[-2:-1] == (">",):
        Path(words[-1]).parent.mkdir(exist_ok=True)
        with Path(words[-1]).open("w") as file, redirect_stdout(file):
            gpuacs(*words[:-2])
        return
    given = parsed(*words)
    if words[0] == "ui":  # it would serve until it is stopped
        return
    if words[0] == "sweep":
        study = read_study(given["study"], layer_of_options(given["settings"] or []))
        if given["address"] or study.runs > MOST_RUNS:
            words = (*words, "--dry-run")
    if words[0] == "tune":
        is_trace = isinstance(read_search(given["study"], []).space.base.workload, TraceSettings)
        words = (*words, *(["--dry-run"] if is_trace else SHORT_SEARCH))
    invoke(*words)


def elsewhere(program, *words):
    assert (program, words[0]) == ("gpuacs", "sweep")
    invoke(*words, "--dry-run")


def pip(action, *words):
    (project,) = (word for word in words if word != "-e")
    extras = re.fullmatch(r"\.(?:\[(.*)\])?", project)[1]
    known = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert action == "install"
    assert not extras or set(extras.split(",")) <= known.keys(), project


def python(flag, module, *words):
    assert flag == "-m"
    if module == "venv":
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", *words], check=True)
    elif module == "benchmarks":
        assert set(words) <= (ON_ALL_CORES | ON_ONE_CORE).keys(), words
    elif module == "gpuacs.gpucheck":  # it needs a GPU, and tests/gpucheck rehearses it
        usage = subprocess.check_output([sys.executable, "-m", module, "--help"], text=True)
        assert all(word in usage for word in words if word.startswith("--"))
    else:
        assert module == comparison.__name__
        on_a_core = ["--backend", "cpu", "--copies", "1"] if words[0] == "check" else []
        small = dict.fromkeys(comparison.BATCHES, lambda: [paper_world(4, 50, 10, "ahp")])
        with (
            mock.patch("sys.argv", [module, *words, *on_a_core]),
            mock.patch.dict(comparison.BATCHES, small),
        ):
            assert comparison.main() == 0


@cache
def ray_options():
    """From a process of its own, since Ray reads the environment when it is imported."""
    return json.loads(subprocess.check_output([sys.executable, "-c", RAY_OPTIONS]))


def ray(command, *words):
    if command == "job":
        assert words[0] == "submit"
        elsewhere(*words[words.index("--") + 1 :])
        words = words[: words.index("--")]
    assert {word for word in words if word.startswith("-")} <= set(ray_options()[command])


def compose(action, *words):
    services = yaml.safe_load((INFRA / "compose.yaml").read_text())["services"]
    if action == "exec":
        elsewhere(*words[1:])
    scaled = values_of("--scale", words)
    named = {"up": scaled, "exec": words[:1], "cp": words[:1]}[action]
    assert {re.split("[=:]", each)[0] for each in named} <= services.keys()


def docker(action, *words):
    if action == "compose":
        compose(*words)
    elif action == "run":
        elsewhere(*words[words.index("gpuacs") :])
    else:
        assert action == "build"
        recipe = (ROOT / values_of("-f", words)[0]).read_text()
        assert all(
            f"ARG {each.split('=')[0]}=" in recipe for each in values_of("--build-arg", words)
        )


def kubectl(action, *words):
    if action == "get":
        assert words[:5] == ("nodes,pods", "-A", "-o", "yaml", ">")
    elif action == "apply":
        objects = yaml.safe_load_all((ROOT / values_of("-f", words)[0]).read_text())
        assert "RayJob" in [each["kind"] for each in objects]
    else:
        assert (action, *words[:2]) == ("create", "secret", "generic")
        option, key = words[3].split("=")[:2]
        wanted = f"name: {words[2]}, " + f"key: {key}," * (option == "--from-file")
        assert wanted in (INFRA / "rayjob.yaml").read_text()


def sbatch(*words):
    script = next(word for word in words if not word.startswith("--"))
    assert 'gpuacs sweep "$@"' in (ROOT / script).read_text()
    elsewhere("gpuacs", "sweep", *words[words.index(script) + 1 :])


def sacct(*words):
    """It exports every column that gpuacs itself asks for."""
    asked, given = (
        set(re.search(r"--format=(\S+)", text)[1].split(","))
        for text in (SACCT_EXPORT, " ".join(words))
    )
    assert "--parsable2" in words and asked <= given


def export(*assignments):
    """Those that the Slurm script sets, which has run, or that the tests' S3 server needs."""
    script = (INFRA / "sweep.sbatch").read_text()
    for name in (each.split("=")[0] for each in assignments):
        assert name in os.environ if name.startswith("AWS_") else f"{name}=" in script


def printf(template, *_):
    """It writes the secrets that Compose asks for."""
    wanted = re.findall(r"\$\{(\w+):\?", (INFRA / "compose.yaml").read_text())
    assert set(re.findall(r"([A-Z_]+)=", template)) == set(wanted)


def require(condition):
    assert condition


PROGRAMS = {
    "gpuacs": gpuacs,
    "pip": pip,
    "python": python,
    "python3": python,
    "ray": ray,
    "docker": docker,
    "kubectl": kubectl,
    "sbatch": sbatch,
    "sacct": sacct,
    "export": export,
    "printf": printf,
    ".": lambda script: require(Path(script).is_file()),
    "cd": lambda folder: require((ROOT / folder).is_dir()),
    ".ci/run": lambda: require(os.access(ROOT / ".ci" / "run", os.X_OK)),
    "pytest": lambda *options: None,  # which is running
}
