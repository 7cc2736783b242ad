import gzip
import json
import re

import pytest

from gpuacs import InputError, simulate
from tests.datacenter.building import GB, GBPS, MBPS, build, cables
from tests.formats.manifests import listing, made, node, other
from tests.formats.samples import DATACENTERS, GIB, facts

OPENDC, NODES, AUTHORS = DATACENTERS["opendc"], DATACENTERS["kubernetes"], DATACENTERS["authors"]


def servers(built):
    return list(zip(built.names, built.cpu, built.ram, built.gpu, strict=True))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("authors", [("1", 24000, 256 * GB, 0), ("2", 12000, 64.5 * GB, 0)]),
        ("alibaba", [("cpu-node", 32000, 256 * GIB, 0), ("gpu-node", 96000, 768 * GIB, 8)]),
        ("opendc", [(f"east/blade/{n}", 32000, 128 * GIB, 1) for n in range(3)]),
        ("kubernetes", [("worker-1", 15500, 64 * GIB, 1), ("worker-2", 16000, 62.5 * GIB, 0)]),
    ],
)
def test_each_example_gives_its_servers(file, name, expected):
    path = file(DATACENTERS[name])
    assert servers(build({"file": path})) == servers(build({"file": path, "format": name}))
    assert servers(build({"file": path})) == expected
    assert (facts(path)["format"], facts(path)["used"]) == (name, len(expected))


def test_hosts_without_a_network_share_a_switch(file, caplog):
    assert cables(build({"file": file(NODES)})) == {(0, 2): 10 * GBPS, (1, 2): 10 * GBPS}
    assert "its 2 servers are put on one switch at 10Gbps" in caplog.text
    assert set(cables(build({"file": file(NODES), "default_bandwidth": "1Gbps"})).values()) == {
        GBPS
    }


@pytest.mark.parametrize(
    ("theirs", "ours", "hosts"),
    [
        ({"type": "fat tree", "size": 4}, {"k": 4}, 16),
        ({"type": "bcube", "size": 3, "level": 1}, {"topology": "bcube", "n": 3, "level": 1}, 9),
        ({"type": "dcell", "size": 2, "level": 1}, {"topology": "dcell", "n": 2, "level": 1}, 6),
    ],
)
def test_the_authors_topologies_give_the_schedules_of_ours(file, theirs, ours, hosts):
    listed = [{"id": n, "vcpu": 24, "ram": 256, "bandwidth": 1000} for n in range(hosts, 0, -1)]
    path = file(json.dumps({"topology": theirs, "hosts": listed}))
    read, built = (
        simulate({"datacenter": given, "workload.requests": 200})
        for given in ({"file": path}, ours)
    )
    assert read.containers.equals(built.containers) and read.links.equals(built.links)


def test_a_slow_host_has_a_slow_link(file):
    speeds = cables(build({"file": file(AUTHORS.replace("1000},", "10},"))}))
    assert [ends for ends, speed in speeds.items() if speed != 1000 * MBPS] == [(0, 2)]


@pytest.mark.parametrize(
    ("host", "ram", "watts"),
    [
        ({"memory": {"memorySize": 100}}, 100 * 2**20, [200, 400, 200]),
        ({"memory": {"memorySize": "4096 Bytes"}}, 4096, [200, 400, 200]),
        ({"powerModel": {"modelType": "constant", "power": "0.5 kW"}}, GB, [500, 500, 500]),
        (
            {"cpuPowerModel": {"type": "sqrt", "idlePower": "32 Watts", "maxPower": 80}},
            GB,
            [32, 80, 32],
        ),
    ],
)
def test_opendcs_other_spellings(file, host, ram, watts):
    host = {"cpu": {"coreCount": 1}, "memory": {"size": "1 GB"}} | host
    built = build({"file": file(json.dumps({"clusters": [{"count": 2, "hosts": [host]}]}))})
    assert (built.ram.tolist(), built.watts.tolist()) == ([ram] * 2, [watts] * 2)


def test_nodes_that_take_no_pods_are_skipped(file):
    def item(name, taint="", ready="True"):
        spec = {"taints": [{"key": taint, "effect": "NoSchedule"}] if taint else []}
        conditions = [{"type": "Ready", "status": ready}]
        status = {"capacity": {"cpu": 2, "memory": "1Gi"}, "conditions": conditions}
        return {"metadata": {"name": name}, "spec": spec, "status": status}

    control = item("c", "node-role.kubernetes.io/control-plane")
    items = [item("a", "nvidia.com/gpu"), item("b", ready="Unknown"), control]
    found = facts(file(json.dumps({"kind": "NodeList", "items": items})))
    assert found["skipped"] == {"that are not ready": 1, "that are kept for the control plane": 1}
    assert found["servers"] == 1


@pytest.mark.parametrize(
    ("offered", "gpus"),
    [
        ({"alibabacloud.com/gpu-count": "4", "alibabacloud.com/gpu-milli": "4000"}, 4),
        ({"alibabacloud.com/gpu-count": "0", "alibabacloud.com/gpu-milli": "1000"}, 0),
        ({"aliyun.com/gpu-count": 2, "aliyun.com/gpu-mem": 30}, 2),
        ({"nvidia.com/gpu": 8, "koordinator.sh/gpu": 800, "koordinator.sh/gpu-core": 800}, 8),
        ({"nvidia.com/gpu": 2, "amd.com/gpu": 1}, 3),
    ],
)
def test_a_node_has_each_gpu_once_under_any_name(file, offered, gpus):
    assert facts(file(listing(node("n", offered))))["gpu"] == gpus


def node_notes(file, *items):
    return facts(file(listing(*items)))["assumed"][:-1]  # the last is of the network


def test_what_every_node_has_gets_no_note(file):
    usual = {"ephemeral-storage": "90Gi", "hugepages-2Mi": "0", "attachable-volumes-aws-ebs": "25"}
    assert node_notes(file, node("n", usual | {"nvidia.com/gpu": 1})) == []


@pytest.mark.parametrize(
    ("item", "named"),
    [
        (node("m", {"nvidia.com/gpu": 4}, labels={"nvidia.com/gpu.replicas": "4"}), "slice"),
        (other("ResourceSlice", "s"), "ResourceSlices"),
    ],
)
def test_what_is_dropped_from_nodes_is_named(file, item, named):
    (note,) = node_notes(file, node("n"), item)
    assert named in note


def test_nodes_are_recognised_past_an_escaped_emoji(file):
    assert facts(file(listing(node("n", annotations={"note": "\N{ROCKET}"}))))["servers"] == 1


def test_nodes_are_found_after_many_other_objects(file):
    storage = other("Node", "n") | {"apiVersion": "longhorn.io/v1beta2"}
    path = file(listing(*(made("Pod", f"p{n}") for n in range(600)), storage, node("n")))
    assert servers(build({"file": path})) == [("n", 4000, 8 * GIB, 0)]


def test_a_folder_of_node_files_is_a_data_centre(cli, tmp_path):
    (folder := tmp_path / "nodes").mkdir()
    with pytest.raises(InputError, match="nodes: is a folder, with no file of Kubernetes nodes"):
        build({"file": folder})
    (folder / "README.md").write_text("kind: Node")
    (folder / "a.yaml").write_text(json.dumps(other("Namespace", "first")))
    (folder / "b.yml").write_text(json.dumps(node("b")))
    (folder / "c.json").write_text(listing(node("c"), node("d")))
    (folder / "e.yaml.gz").write_bytes(gzip.compress(json.dumps(node("e")).encode()))
    assert servers(build({"file": folder})) == [(name, 4000, 8 * GIB, 0) for name in "bcde"]
    assert json.loads(cli("inspect", folder, "--json").stdout)["cpu"] == 16
    (folder / "f.yaml").write_text(json.dumps(made("Pod", "p")))
    assert (facts(folder)["containers"], build({"file": folder}).servers) == (1, 4)
    (folder / "g.yaml").write_text(json.dumps(node("b")))
    with pytest.raises(InputError, match=r'g\.yaml:1: metadata\.name: the Node "b" is defined twi'):
        build({"file": folder})


def test_the_hash_follows_the_hosts_and_their_links(file):
    def input_hash(text):
        scenario = {"datacenter.file": file(text), "workload.requests": 0}
        return simulate(scenario).summary["input_hash"]

    texts = AUTHORS, AUTHORS.replace("24", "25"), AUTHORS.replace("1000", "999")
    assert len(set(map(input_hash, texts))) == 3
    assert input_hash(json.dumps(json.loads(AUTHORS))) == input_hash(AUTHORS)


@pytest.mark.parametrize("scope", ['for="all"', ""])
def test_graphml_defaults_for_all_elements_apply(file, scope):
    text = f"""<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
      <key id="b" {scope} attr.name="bandwidth_gbps" attr.type="int"><default>4</default></key>
      <key id="c" {scope} attr.name="cpu" attr.type="int"><default>8</default></key>
      <graph edgedefault="undirected">
        <node id="x"/><node id="y"><data key="c">2</data></node><edge source="x" target="y"/>
      </graph></graphml>"""
    built = build({"file": file(text)})
    assert (built.cpu.tolist(), cables(built)) == ([8000, 2000], {(0, 1): 4 * GBPS})


FAULTS = [
    (AUTHORS.replace('"size": 2', '"size": 4'), ":2: topology: has places for 16 hosts, but the"),
    (AUTHORS.replace("fat_tree", "torus"), ':2: topology.type: "torus" is not fat_tree, bcube'),
    (AUTHORS.replace('"id": 2', '"id": 1'), ":5: hosts[1].id: 1 is the id of an earlier host"),
    (DATACENTERS["alibaba"].replace("96000", ""), ':3: column "cpu_milli": "" is not a number'),
    (OPENDC.replace("128 GiB", "128 Gb"), ':4: clusters[0].hosts[0].memory.size: "128 Gb" is amb'),
    (OPENDC.replace("320.5", "1"), ":6: clusters[0].hosts[0].cpuPowerModel.maxPower: is less"),
    (NODES.replace("64Gi", "64GB"), ':3: items[0].status.allocatable.memory: "64GB" is not a Kub'),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_faulty_file_is_refused_with_its_place_and_cause(file, content, message):
    with pytest.raises(InputError, match=re.escape(f"f{message}")):
        build({"file": file(content)})
