import json
import re

import pytest

from gpuacs import InputError, simulate
from gpuacs.text import yaml12

SHOP = """\
requests:
  - id: shop
    submit: 1min
    walltime: 100
    runtime: 80
    deadline: 200
    containers:
      - {name: web, pod: front, cpu: [0.5, 1], ram: [256MB, 1GB]}
      - {name: db, cpu: 2, ram: 4GB}
    links:
      - {source: web, target: db, bandwidth: [10Mbps, 50Mbps]}
  - id: 007
    runtime: 5
    containers: [{}]
"""


@pytest.fixture
def replay(tmp_path):
    def run(text):
        (tmp_path / "w").write_text(text)
        return simulate({"workload.trace": tmp_path / "w", "datacenter.k": 2})

    return run


def test_a_file_is_read_in_order_of_arrival_with_its_defaults(replay, caplog):
    result = replay(SHOP)
    assert result.requests.select(
        "request", "submit", "walltime", "runtime", "deadline"
    ).rows() == [
        ("007", 0, 5, 5, None),
        ("shop", 60, 100, 80, 200),
    ]
    assert result.containers.select(
        "container", "pod", "cpu_min", "cpu_max", "ram_min_gb"
    ).rows() == [
        ("c0", "c0", 0, 0, 0),
        ("web", "front", 0.5, 1, 0.256),
        ("db", "db", 2, 2, 4),
    ]
    assert result.links.row(0)[:5] == ("shop", "web", "db", 10, 50)
    assert "1 request has no walltime" in caplog.text


def test_json_gives_what_yaml_gives(replay):
    text = SHOP.replace("007", "'007'")
    assert replay(json.dumps(yaml12.load(text), indent="\t")).containers.equals(
        replay(text).containers
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("deadline", "dedline", 'w:6: requests[0].dedline: unknown key. Did you mean "deadline"?'),
        ("4GB", "4", 'w:9: requests[0].containers[1].ram: "4" needs a unit'),
        (
            "target: db",
            "target: dbb",
            'w:11: requests[0].links[0].target: "dbb" is not a container',
        ),
        ("name: db", "name: web", 'w:9: requests[0].containers[1].name: "web" names an earlier'),
        ("name: db", "name: front", 'w:9: requests[0].containers[1]: "front" is a pod, and also'),
        ("007", "shop", 'w:12: requests[1].id: "shop" names an earlier request'),
        ("    runtime: 5\n", "", "w:12: requests[1]: needs a walltime or a runtime"),
        ("[{}]", "[]", "w:12: requests[1]: needs at least one container"),
        ("[{}]", "[{gpu: 1.5}]", "w:14: requests[1].containers[0].gpu: 1.5 is neither a whole"),
        ("80", "-80", 'w:5: requests[0].runtime: "-80" is negative'),
        (SHOP, "job,submit\n1,0", "w: has no times: no runtime or walltime among its columns"),
        (SHOP, "\n", "w: is empty"),
    ],
)
def test_a_bad_entry_is_refused_with_its_place_and_cause(replay, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        replay(SHOP.replace(old, new))
