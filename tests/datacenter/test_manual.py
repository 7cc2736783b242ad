import re

import networkx as nx
import pytest

from gpuacs.text import yaml12
from tests.conftest import ROOT
from tests.datacenter.building import build

PAGE = (ROOT / "docs" / "datacenters.md").read_text("utf-8")


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize(
    ("example", "servers"), list(zip(examples("yaml"), [432, 1600, 128, 518, 2, 160], strict=True))
)
def test_the_scenarios_of_the_manual_build(example, servers, request):
    settings = yaml12.load(example)["datacenter"]
    if "file" in settings:
        settings["file"] = request.getfixturevalue("data") / "topology" / settings["file"]
    assert build(settings).servers == servers


def test_the_python_of_the_manual_routes_round_its_ring():
    (example,) = examples("python")
    exec(example, names := {})
    assert names["result"].summary["accepted"] == 100
    paths = [path for path in names["result"].links["path"].to_list() if path]
    assert paths and all(nx.is_path(names["ring"], path) for path in paths)
