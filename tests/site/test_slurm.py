"""Reducing a Slurm site's files and a workload to a data centre and a `Site`."""

from datetime import UTC, datetime

import numpy as np
import pytest

from gpuacs.build.site import DAY, MINUTE, NO_LIMIT, Passes
from gpuacs.engine.codes import NONE, Counted, Preempted, Status, Term
from gpuacs.errors import InputError
from gpuacs.scale import CORE, HOUR, SECOND
from gpuacs.scenario.slurm import SlurmSettings
from gpuacs.site.slurm import SlurmFiles, SlurmSite
from gpuacs.text.files import MIB
from gpuacs.workload.arrays import NO_DEADLINE
from gpuacs.workload.assembly import Container, Link, Request, from_requests

CONF = """
AccountingStorageEnforce=limits SelectTypeParameters=CR_CPU
NodeName=n[1-6] CPUs=4 RealMemory=1000 Features=old
NodeName=x[1-2] CPUs=8 RealMemory=4000 Features=new,ib Gres=gpu:a100:2 Weight=9
PartitionName=all Nodes=ALL Default=YES
PartitionName=small Nodes=n[1-4] MaxTime=60 DefaultTime=20 PriorityJobFactor=4
"""


def job(cores=1, megabytes=0, gpus=0, minutes=10, submit=0, **columns):
    container = Container("c", "p", (cores * CORE,) * 2, (megabytes * MIB,) * 2, gpus)
    time = minutes * MINUTE
    return Request("j", submit, time, time, NO_DEADLINE, [container], [], columns)


@pytest.fixture
def site_of(tmp_path):
    def build(conf="", scale=1.0, parameters=None, partitions=None, topology=None, **texts):
        texts |= {} if conf is None else {"conf": CONF + conf}
        for name, text in (texts | {"topology.conf": topology or ""}).items():
            (tmp_path / name).write_text(text)
        paths = {name: tmp_path / name for name in texts}
        settings = SlurmSettings(**paths, parameters=parameters, partitions=partitions)
        return SlurmSite(SlurmFiles.read(settings.files), settings, scale)

    return build


@pytest.fixture
def apply(site_of):
    def run(*jobs, options=None, **given):
        datacenter = site_of().datacenter().datacenter
        return site_of(**given).apply(from_requests(jobs), datacenter, **options or {})

    return run


def by_job(workload, amounts, unit=1):
    return [(each // unit).tolist() for each in np.split(amounts, workload.first_container[1:-1])]


def named(mask):
    return "".join(np.array([*"123456xy"])[mask])


def test_scaling_adds_or_removes_nodes_of_each_kind(site_of):
    topology = "SwitchName=a Nodes=n[1-6]\nSwitchName=b Nodes=x[1-2]\nSwitchName=t Switches=a,b"
    site = site_of("TopologyPlugin=topology/tree", 1.5, topology=topology)
    built = site.datacenter(10)
    datacenter, names = built.datacenter, built.node_names
    assert " ".join(names) == "n1 n2 n3 n4 n1+1 n2+1 n5 n6 n5+1 x1 x2 x1+1 a a+1 b b+1 t"
    assert datacenter.cpu.sum() == 1.5 * 40 * CORE
    cables = zip(datacenter.cable_target, datacenter.cable_capacity, strict=True)
    assert [speed for target, speed in cables if names[target] == "t"] == [60, 30, 20, 10]
    rules = site.apply(from_requests([job()]), datacenter).site
    assert rules.partitions.members.sum(axis=1).tolist() == [12, 6]
    assert rules.switches.members.sum(axis=1).tolist() == [6, 3, 2, 1, 12]
    assert rules.switches.level.tolist() == [0, 0, 0, 0, 1]
    assert rules.node_weight.tolist() == [1] * 9 + [9] * 3
    assert site_of(scale=0.5).datacenter().datacenter.names == ("n1", "n2", "n5", "x1")


def test_a_job_has_a_pod_for_each_of_its_nodes_or_the_fewest_that_hold_it(apply):
    workload, site, notes = apply(
        job(7, nodes=3),
        job(16),
        job(17),  # the two large nodes hold only 16
        job(6, partition="small", nodes=1),
        job(2, gpus=3),
        job(5, partition="small", nodes=5),
    )
    cores = [[3, 2, 2], [8, 8], [4, 4, 3, 3, 3], [3, 3], [1, 1], [5]]
    assert by_job(workload, workload.cpu_min, CORE) == cores
    assert by_job(workload, workload.gpu)[4] == [2, 1]
    assert workload.cpu_min is workload.cpu_max
    assert workload.pod.tolist() == list(range(15))
    assert site.refused.tolist() == [0] * 5 + [Status.TOO_LARGE]
    assert [note.partition(": ")[2] for note in notes] == ["1 (small: 1)"] * 2


def test_the_pods_of_a_job_are_linked_and_other_requests_keep_their_links(apply):
    pair = [Container(name, name, (CORE, CORE), (0, 0)) for name in "ab"]
    linked = job()._replace(containers=pair, links=[Link(1, 0, (5, 5))])
    options = {"split": "ring", "split_bandwidth": (1, 2)}
    workload = apply(job(3, nodes=3), linked, job(2, nodes=2), options=options).workload
    ends = list(zip(workload.link_source, workload.link_target, workload.link_max, strict=True))
    assert ends == [(0, 1, 2), (1, 2, 2), (2, 0, 2), (4, 3, 5), (5, 6, 2)]
    assert workload.first_link.tolist() == [0, 3, 4, 5]


@pytest.mark.parametrize(
    ("parameters", "megabytes"),
    [
        ({}, [[0, 0], [0, 0]]),
        ({"SelectTypeParameters": "CR_CPU_Memory"}, [[300, 300], [1000, 1000]]),
        ({"SelectTypeParameters": "CR_CPU_Memory", "DefMemPerCPU": 50}, [[300, 300], [100, 100]]),
        ({"SelectTypeParameters": "CR_Memory", "DefMemPerNode": 70}, [[300, 300], [70, 70]]),
    ],
)
def test_memory_counts_only_if_it_is_consumable(apply, parameters, megabytes):
    workload = apply(job(4, 600, nodes=2), job(4, nodes=2), parameters=parameters).workload
    assert by_job(workload, workload.ram_min, MIB) == megabytes


def test_cpus_go_in_whole_cores(apply):
    conf = "NodeName=t[1-2] CoresPerSocket=4 ThreadsPerCore=2\nPartitionName=t Nodes=t[1-2]"
    given = {"conf": conf, "parameters": {"SelectTypeParameters": "CR_Core"}}
    workload = apply(job(5, partition="t", nodes=2), **given).workload
    assert by_job(workload, workload.cpu_min, CORE) == [[4, 2]]


def test_an_exclusive_job_holds_and_pays_for_its_whole_nodes(apply):
    jobs = job(2, partition="small", nodes=2), job(), job(exclusive=True)
    _, site, _ = apply(*jobs, partitions={"small": {"OverSubscribe": "EXCLUSIVE"}})
    assert site.partitions.is_exclusive.tolist() == [True, False, True]
    assert site.multifactor.billing.tolist() == [8, 1, 4]
    linear = apply(*jobs, parameters={"SelectType": "select/linear"})
    assert linear.site.partitions.is_exclusive.all()


def test_constraints_and_gpu_models_narrow_the_nodes(apply):
    wanted = ("old", "new&ib", "old|ib", "(old|new)&ib", "gone")
    _, site, notes = apply(*(job(constraint=each) for each in wanted), job(gpu_model="A100"))
    sets = site.partitions.server_sets[site.partitions.set_of]
    assert [*map(named, sets)] == ["123456", "xy", "123456xy", "xy", "123456xy", "xy"]
    assert notes == [
        "jobs whose constraint no node of their partition has, so it is ignored: 1 (gone: 1)"
    ]


def test_a_job_without_a_limit_gets_the_default_that_it_did_not_outlast(apply):
    unlimited = [job(minutes=m, partition="small", has_limit=False) for m in (5, 30)]
    workload = apply(*unlimited, job(has_limit=False), job(has_limit=True)).workload
    assert (workload.walltime // MINUTE).tolist() == [20, 60, 365 * 1440, 10]


def test_unknown_names_are_counted_and_named(apply):
    jobs = (
        job(user="ann", account="a", partition="gone", qos="odd", cluster="lab"),
        job(user="bob", account="a", cluster="lab"),
        job(user="ann", account="b", cluster="lab"),
        job(user="eve", cluster="other"),
    )
    accounts = "add account a\nadd user ann account=a"
    _, site, notes = apply(*jobs, conf="ClusterName=lab", accounts=accounts)
    assert site.refused.tolist() == [0, 0, 0, Status.NO_PARTITION]
    assert len({*site.multifactor.association_of[:3]}) == 3
    listed = sorted(note.partition(": ")[2] for note in notes)
    assert listed == [f"1 ({name}: 1)" for name in ("b", "bob in a", "gone", "odd", "other")]
    without_default = apply(job(partition="gone"), partitions={"all": {"Default": False}})
    assert without_default.site.refused.tolist() == [Status.NO_PARTITION]


LIMITED = """
add account top GrpTRES=cpu=20 MaxJobs=3 MaxWall=30
add account a parent=top GrpTRES=cpu=12,mem=1G GrpTRESRunMins=node=500
add user ann,bob account=a
add qos long MaxWall=120 MaxJobsPerUser=1
add qos free MaxWall=120 Flags=PartitionTimeLimit,OverPartQOS
add qos capped MaxWall=15 MaxTRESPerNode=cpu=2
"""


def test_the_first_place_that_sets_a_limit_wins(apply):
    def of_ann(*size, **more):
        return job(*size, user="ann", **more)

    jobs = {
        "": of_ann(minutes=30),
        "MaxWall of account top": of_ann(minutes=31),
        " ": of_ann(minutes=100, qos="long"),
        "MaxTime of partition small": of_ann(minutes=100, qos="long", partition="small"),
        "MaxWall of QOS capped": of_ann(minutes=20, qos="long", partition="small"),
        "  ": of_ann(minutes=100, qos="free", partition="small"),
        "MaxTRESPerNode cpu of QOS capped": of_ann(3, partition="small"),
        "GrpTRES cpu of account a": of_ann(13),
    }
    given = {"accounts": LIMITED, "partitions": {"small": {"QOS": "capped"}}}
    _, site, (note,) = apply(*jobs.values(), **given)
    assert site.refused.tolist() == [Status.LIMIT * bool(name.strip()) for name in jobs]
    assert all(f"{name}: 1" in note for name in jobs if name.strip())
    unenforced = apply(*jobs.values(), **given, parameters={"AccountingStorageEnforce": ""})
    assert np.flatnonzero(unenforced.site.refused).tolist() == [3]


def test_group_limits_bind_at_every_level_and_others_for_each_user(apply):
    jobs = job(user="ann"), job(user="bob"), job(user="ann", qos="long")
    limits = apply(*jobs, accounts=LIMITED).site.limits
    listed = [limits.listed[limits.first[c] : limits.first[c + 1]] for c in limits.class_of]
    shared = {"GrpTRES cpu of account top", "GrpTRES cpu of account a", "GrpTRES mem of account a"}
    shared.add("GrpTRESRunMins node of account a")
    assert [{limits.names[row] for row in rows} ^ shared for rows in listed] == [
        {"MaxJobs of user ann in a"},
        {"MaxJobs of user bob in a"},
        {"MaxJobsPerUser of QOS long for user ann"},
    ]
    most = dict(zip(limits.names, limits.most.tolist(), strict=True))
    assert most["GrpTRES mem of account a"] == [NO_LIMIT, NO_LIMIT, 2**30, NO_LIMIT, NO_LIMIT]
    assert limits.most_ahead[:, Counted.NODES].min() == 500 * MINUTE
    assert np.isfinite(limits.most_ahead).sum() == 1


@pytest.mark.parametrize(
    ("parameters", "size", "qos"),
    [
        ({}, (2 / 8 + 6 / 40) / 2, 10 / 40),
        ({"PriorityFavorSmall": True}, (6 / 8 + 34 / 40) / 2, 10 / 40),
        ({"PriorityFlags": "SMALL_RELATIVE_TO_TIME,NO_NORMAL_QOS"}, 2 * 40 / 8 / 10 / 40, 10),
    ],
)
def test_the_fixed_terms_of_a_priority(apply, parameters, size, qos):
    conf = "PriorityWeightJobSize=100 PriorityWeightQOS=200 PriorityWeightPartition=300\n"
    conf += "PriorityWeightAssoc=400 PriorityWeightTRES=CPU=10,GRES/gpu=20"
    accounts = "add qos high priority=40\nmodify qos normal set priority=10\n"
    accounts += "add account a priority=2\nadd account b priority=8\nadd user ann account=a"
    one = job(6, gpus=1, nodes=2, user="ann", nice=7)
    (terms,) = apply(
        one, conf=conf, accounts=accounts, parameters=parameters
    ).site.multifactor.terms
    assert dict(zip(Term, terms, strict=True)) == {
        Term.ASSOCIATION: 2 / 8 * 400,
        Term.SIZE: size * 100,
        Term.PARTITION: 1 / 4 * 300,
        Term.QOS: qos * 200,
        Term.RESOURCES: 6 / 40 * 10 + 1 / 4 * 20,
        Term.NICE: -7,
    }


@pytest.mark.parametrize(("is_max", "billed"), [(False, 2 + 3 + 5), (True, 5)])
def test_billing_weighs_the_resources(apply, is_max, billed):
    _, site, _ = apply(
        job(2, 3072, 1),
        accounts="modify qos normal set UsageFactor=0.5",
        parameters={"MAX_TRES": is_max, "SelectTypeParameters": "CR_CPU_Memory"},
        partitions={"all": {"TRESBillingWeights": "CPU=1,Mem=1G,GRES/gpu=5"}},
    )
    assert site.multifactor.billing.tolist() == [billed / 2]


def test_the_share_tree_skips_an_account_that_only_groups_and_starts_with_usage(apply):
    accounts = "add account a fairshare=3\nadd account g parent=a fairshare=parent\n"
    accounts += "add user ann account=g fairshare=5"
    usage = "Account|User|RawShares|RawUsage\n a||3|90\n  g|ann|5|70"
    tree = apply(job(user="Ann"), accounts=accounts, usage=usage).site.multifactor
    assert tree.parent.tolist() == [NONE, 0, 0, 1]  # root, a, root's own user, ann
    assert (tree.shares.tolist(), tree.association_of.tolist()) == ([1, 3, 1, 5], [3])
    assert tree.usage.tolist() == [90, 90, 0, 70]


def test_without_files_fair_share_dominates_and_the_pods_stay(apply):
    jobs = job(30, user="ann", account="a"), job(user="bob", account="a"), job(user="ann")
    workload, site, notes = apply(*jobs, conf=None)
    tree = site.multifactor
    assert (tree.fair_share_weight, tree.age_weight, notes) == (10_000, 1000, [])
    assert (tree.is_user.sum(), {*tree.shares}) == (3, {1})
    assert (len(workload.pod), site.partitions) == (3, None)


def test_overrides_change_single_options(site_of):
    conf = "SchedulerParameters=bf_window=60,bf_interval=5,sched_interval=-1 OverTimeLimit=2"
    passes = site_of(conf, parameters={"bf_interval": 9, "bf_max_job_user": 2}).rules.passes()
    changed = {"bf_window": HOUR, "bf_interval": 9 * SECOND, "sched_interval": 0}
    expected = Passes(**changed, bf_max_job_user=2, overtime=3 * MINUTE)
    assert vars(passes) == vars(expected)
    assert site_of("SchedulerType=sched/builtin").rules.passes().bf_interval == 0
    with pytest.raises(InputError, match=r'slurm.partitions.new.Nodes: "n9" is not a node'):
        site_of(partitions={"new": {"Nodes": "n9"}})


def test_tiers_count_under_basic_priority_and_preempt_by_partition(apply, site_of):
    conf = "PriorityType=priority/basic PriorityWeightAge=5"
    given = {"partitions": {"debug": {"Nodes": "n[1-2]", "PriorityTier": 2}}}
    jobs = job(), job(partition="debug"), job(partition="small")
    site = apply(*jobs, conf=conf, **given).site
    assert (site.multifactor.age_weight, site.preemption) == (0, None)
    assert site.multifactor.precedence.tolist() == [0, 1, 0]
    conf = "PreemptType=preempt/partition_prio PreemptMode=REQUEUE"
    given["partitions"]["small"] = {"PreemptMode": "CANCEL"}
    preemption = apply(*jobs, conf=conf, **given).site.preemption
    assert preemption.level.tolist() == [0, 1, 0]
    assert preemption.modes[[0, 2]].tolist() == [Preempted.REQUEUE, Preempted.CANCEL]
    assert site_of(conf).scheduler_defaults()["preemption"] == "requeue"


def test_a_qos_preempts_those_that_it_lists(apply):
    accounts = "add qos low priority=1 PreemptExemptTime=5\nadd qos high priority=9 preempt=low"
    conf = "PreemptType=preempt/qos PreemptMode=CANCEL"
    site = apply(job(qos="low"), job(), job(qos="high"), conf=conf, accounts=accounts).site
    level = site.preemption.level
    assert np.argwhere(site.preemption.may_preempt[level][:, level]).tolist() == [[2, 0]]
    assert site.preemption.exempt.tolist() == [5 * MINUTE, 0, 0]
    assert site.multifactor.precedence.tolist() == [0, 1, 1]


def test_reservations_and_resets_follow_the_local_clock(apply):
    reservations = """
        create reservation Name=class StartTime=2024-03-30T09:00 Duration=60 NodeCnt=2 Flags=DAILY
        create reservation Name=soon StartTime={75} Duration=1 Nodes=x[1-2]
        create reservation Name=past StartTime=2020-01-01 EndTime=2020-01-02 Nodes=ALL
    """
    epoch = int(datetime(2024, 3, 30, tzinfo=UTC).timestamp()) * SECOND
    _, site, notes = apply(
        job(),
        job(submit=DAY, reservation="class"),
        reservations=reservations,
        parameters={"PriorityUsageResetPeriod": "MONTHLY"},
        options={"epoch": epoch, "timezone": "Europe/Paris"},
    )
    closures = site.closures  # the clocks went forward on 31 March
    assert (closures.start[:2] // HOUR).tolist() == [8, 24 + 7]
    assert (closures.start[-1], closures.end[-1]) == (75 * SECOND, 135 * SECOND)
    assert [*map(named, closures.members[[0, -1]])] == ["12", "xy"]
    assert closures.owned_by.tolist() == [NONE, 1]
    assert site.multifactor.precedence.tolist() == [0, 1]
    assert site.multifactor.resets[0] == 2 * DAY - 2 * HOUR
    assert notes == [
        "reservations that lie outside the run, which begins at 2024-03-30 01:00: past"
    ]


def test_a_workload_may_be_empty(apply):
    assert apply(accounts=LIMITED).site.multifactor.terms.shape == (0, len(Term))


def test_a_job_that_states_no_memory_gets_no_more_than_its_partition_allows(apply):
    parameters = {"SelectTypeParameters": "CR_CPU_Memory", "MaxMemPerNode": 900}
    out = apply(job(), job(megabytes=10), parameters=parameters)
    assert by_job(out.workload, out.workload.ram_min, MIB) == [[900], [10]]
    assert out.site.refused is None


def test_a_worse_estimate_stops_at_the_limit_but_a_stated_time_past_it_is_refused(apply):
    # They stated 40 and 80 minutes for 10 of work, and the spare time has been tripled.
    jobs = [job(partition="small")._replace(walltime=m * MINUTE) for m in (100, 220)]
    out = apply(*jobs, options={"estimates": 3})
    assert (out.workload.walltime // MINUTE).tolist() == [60, 220]
    assert out.site.refused.tolist() == [0, Status.LIMIT]


def test_changes_that_do_nothing_are_noted(site_of, apply):
    (note,) = site_of(scale=1.2).datacenter().notes
    assert note.startswith("datacenter.scale: 8 nodes become 9")
    assert "no change" not in note
    assert "8 nodes become 8, with no change to" in site_of(scale=1.1).datacenter().notes[0]
    assert (
        "PreemptType has no effect" in site_of(parameters={"PreemptType": "preempt/qos"}).notes[0]
    )
    assert apply(job(), partitions={"Small": {"MaxTime": 5}}).notes[-1].endswith("it: Small")


def test_a_partition_that_suspends_keeps_its_jobs_work_and_does_not_hold_them(site_of, apply):
    parameters = {"PreemptType": "preempt/partition_prio", "PreemptMode": "SUSPEND,GANG"}
    jobs = job(), job(partition="small")
    rules = apply(*jobs, parameters=parameters, partitions={"small": {"PriorityTier": 2}}).site
    assert rules.preemption.requeue_delay == 0
    assert site_of(parameters=parameters).scheduler_defaults()["preemption"] == "suspend"
