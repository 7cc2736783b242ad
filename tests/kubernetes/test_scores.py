"""Kubernetes' placements agree with its formulas, and with a plain model of its scheduler."""

import random

import pytest

import gpuacs
from gpuacs import InputError
from gpuacs.build.kubernetes import sample_size
from tests.kubernetes import model
from tests.kubernetes.objects import (
    GPU,
    HOST,
    PREFERRED,
    REQUIRED,
    ZONE,
    app,
    hosts,
    run,
    running,
    term,
    worker,
)

GIB = 2**30


@pytest.mark.parametrize(
    ("placement", "parameters", "chosen"),
    [
        ("least_allocated", {}, "a"),
        ("most_allocated", {}, "b"),
        ("kube_scheduler", {}, "c"),
        ("kube_scheduler", {"resources_fit": 3}, "a"),
        ("least_allocated", {"memory": 0}, "c"),
    ],
)
def test_a_case_that_is_worked_out_by_hand(file, placement, parameters, chosen):
    """A pod of 2 cores and 2 GiB meets three nodes.

    node  cores used  GiB used  least allocated   most allocated    balance before, after, score
    a     0 of 4      0 of 100  (50 + 98) / 2=74  (50 + 2) / 2=26   100, 76, 50 + 26 / 2=63
    b     2 of 4      4 of 8    (0 + 25) / 2=12   (100 + 75) / 2=87 100, 87, 50 + 37 / 2=68
    c     0 of 8      6 of 20   (75 + 60) / 2=67  (25 + 40) / 2=32  85, 92, 50 + 57 / 2=78

    With both, a has 137 and c has 145. With three times the first, a has 285 and c has 279.
    """
    sizes = ("a", 4, 100), ("b", 4, 8), ("c", 8, 20)
    nodes = [worker(name, cpu, offered={"memory": ram * GIB}) for name, cpu, ram in sizes]
    nodes += [
        running("x", "b", 2, more={"memory": "4Gi"}),
        running("y", "c", 0, more={"memory": "6Gi"}),
    ]
    scheduler = {"placement": placement, "parameters": parameters}
    result = run(file, nodes, [app("p", 1, 2, {"memory": "2Gi"})], scheduler)
    assert hosts(result) == {"p/0": chosen}


def test_the_sample_is_as_large_as_kube_schedulers():
    assert [sample_size(nodes, 0) for nodes in (150, 1523, 5000, 20000)] == [100, 578, 500, 1000]
    assert sample_size(1000, 30) == 300


def random_node(dice, number):
    labels = {ZONE: dice.choice("xyz"), "disk": dice.choice(["ssd", "hdd"])}
    labels = {key: value for key, value in labels.items() if dice.random() < 0.9}
    taints = [
        t
        for t in ("a:NoSchedule", "b:PreferNoSchedule", "c:PreferNoSchedule")
        if dice.random() < 0.15
    ]
    offered = {"memory": dice.choice([4, 7, 16]) * GIB, GPU: dice.choice([0, 2, 4])}
    return worker(f"n{number}", dice.choice([3, 4, 9]), labels, taints, offered)


def random_app(dice, name):
    def some(**rest):
        return term(
            dice.choice("abcde"[: "abcde".index(name) + 1]), dice.choice([HOST, ZONE]), **rest
        )

    def preferred():
        return {PREFERRED: [{"weight": dice.randint(1, 100), "podAffinityTerm": some()}]}

    def spread(key):
        when = dice.choice(["DoNotSchedule", "ScheduleAnyway"])
        more = {"minDomains": 4} if when == "DoNotSchedule" and dice.random() < 0.3 else {}
        return some(maxSkew=dice.randint(1, 2), whenUnsatisfiable=when, **more) | {
            "topologyKey": key
        }

    liked = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["x"]}]}
    affinity = {
        "nodeAffinity": {PREFERRED: [{"weight": 7, "preference": liked}]},
        "podAffinity": dice.choice([preferred(), {REQUIRED: [some()]}]),
        "podAntiAffinity": dice.choice([preferred(), {REQUIRED: [some()]}]),
    }
    spec = {
        "nodeSelector": {"disk": "ssd"},
        "tolerations": [{"key": dice.choice("ab"), "operator": "Exists"}],
        "topologySpreadConstraints": [*map(spread, dice.sample([HOST, ZONE], dice.randint(1, 2)))],
    }
    spec, affinity = (
        {k: v for k, v in each.items() if dice.random() < 0.4} for each in (spec, affinity)
    )
    made = app(name, dice.randint(2, 6), affinity=affinity, **spec)
    asked = {"cpu": dice.randint(1, 2), "memory": dice.randint(1, 3) * GIB, GPU: dice.randint(0, 1)}
    resources = made["spec"]["template"]["spec"]["containers"][0]["resources"]
    resources["requests"] = {key: value for key, value in asked.items() if dice.random() < 0.85}
    return made


@pytest.mark.parametrize("seed", range(20))
def test_each_pod_goes_where_the_plain_model_puts_it(file, seed):
    dice = random.Random(seed)
    nodes = [random_node(dice, number) for number in range(170 if seed % 10 == 0 else 9)]
    apps = [random_app(dice, name) for name in "abcde"]
    parameters = {
        name: dice.randint(0, 1 if name == "most_allocated" else 4) for name in model.WEIGHTS
    }
    plain = model.Scheduler(nodes, parameters := parameters if seed % 3 else {})
    expected = {
        f"{each['metadata']['name']}/{replica}": plain.schedule(each["spec"]["template"])
        for each in apps
        for replica in range(each["spec"]["replicas"])
    }
    result = run(file, nodes, apps, {"parameters": parameters})
    assert hosts(result) == {pod: node for pod, node in expected.items() if node}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"gpus": 1}, 'Did you mean "gpu"'), ({"cpu": 1.5}, "not a whole number from 0 to 100")],
)
@pytest.mark.parametrize("scheduler", [{}, {"placement": "most_allocated"}])
def test_a_parameter_that_kubernetes_lacks_is_refused(file, scheduler, parameters, message):
    with pytest.raises(InputError, match=message):
        run(file, [worker("n")], [app("p")], scheduler | {"parameters": parameters})


@pytest.mark.parametrize(
    ("placement", "nodes"),
    [("best_fit", 3), ("most_allocated", 3), ("worst_fit", 1), ("least_allocated", 1)],
)
def test_packing_begins_on_small_nodes_and_spreading_on_large_ones(file, placement, nodes):
    """A pod takes 25% of a small node's cores, and the sixth takes the large one's to 25% too."""
    servers = "sn,cpu_milli,memory_mib,gpu,model\nbig,96000,786432,8,V\n"
    servers += "".join(f"s{number},16000,122880,2,P\n" for number in range(3))
    pods = "submit,runtime,cpu,ram,gpu\n" + "0,100,4,16GiB,1\n" * 6
    result = gpuacs.simulate(
        {
            "datacenter": {"file": file(servers)},
            "workload": {"trace": file(pods)},
            "scheduler": {"placement": placement},
        }
    )
    assert result.containers["server"].n_unique() == nodes


@pytest.mark.parametrize(("placement", "node"), [("most_allocated", "big"), ("best_fit", "small")])
def test_only_most_allocated_prefers_a_busy_large_node_to_an_empty_small_one(file, placement, node):
    apps = app("half", cpu=48), app("p", cpu=4)
    result = run(file, [worker("small", 16), worker("big", 96)], apps, {"placement": placement})
    assert hosts(result)["p/0"] == node
