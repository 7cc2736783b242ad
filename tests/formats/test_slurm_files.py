"""The readers of slurm.conf, accounts and reservations."""

import pickle
from datetime import datetime, timedelta
from math import inf

import pytest

from gpuacs.errors import InputError
from gpuacs.formats.slurm import values
from gpuacs.formats.slurm.accounts import Association
from gpuacs.formats.slurm.hostlist import expand
from gpuacs.scenario.slurm import SlurmSettings
from gpuacs.site.slurm import SlurmFiles, SlurmSite

NODES = "NodeName=n[1-4] CPUs=4\nPartitionName=all Nodes=ALL Default=YES\n"


@pytest.fixture
def settings(tmp_path):
    def write(beside=(), **texts):
        for name, text in (texts | dict(beside)).items():
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return SlurmSettings(**{name: tmp_path / name for name in texts})

    return write


@pytest.fixture
def read(settings):
    return lambda **given: SlurmFiles.read(settings(**given).files)


def test_host_lists_keep_their_widths_and_multiply_out():
    assert expand("n[08-10,7] x,r[1-2]c[0-1]-ib") == [
        *("n08", "n09", "n10", "n7", "x"),
        *("r1c0-ib", "r1c1-ib", "r2c0-ib", "r2c1-ib"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("n[1-2", "do not pair up"),
        ("n[3-1]", "rising range"),
        ("n1 CPUs=4", "is not a host's name"),
        ("n[a]", "rising range"),
        ("n[0-99999][0-99999]", "more than the limit"),
    ],
)
def test_a_bad_host_list_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        expand(text)


def test_times_have_six_forms():
    texts = ("30", "1:30", "1:02:03", "7-0", "1-2:03", "1-2:03:04", "INFINITE")
    assert [*map(values.span, texts)] == [1800, 90, 3723, 604_800, 93_780, 93_784, inf]
    assert values.minutes("1:30") == 120


def test_a_weight_of_memory_is_for_each_of_its_unit():
    weights = values.weights("CPU=1.0,Mem=0.25G,GRES/gpu=2")
    assert weights == {"cpu": 1, "mem": 0.25 / 1024, "gres/gpu": 2}


def test_defaults_includes_continuations_and_node_sets(read, tmp_path):
    conf = """
        ClusterName=Lab  # a comment
        Include /etc/slurm/%c-nodes.conf
        NodeSet=fat Feature=big
        PartitionName=DEFAULT MaxTime=60 Priority=3
        PartitionName=DEFAULT MaxTime=2-0
        PartitionName=wide Nodes=fat,n2 \\
            PriorityTier = 5
        DownNodes=n9 Reason="a bad fan"
    """
    nodes = """
        NodeName=DEFAULT Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=1000
        NodeName=n[10,9,2] CoreSpecCount=1 MemSpecLimit=100 Weight=7
        NodeName=g1 CPUs=8 Gres=gpu:2,gpu:no_consume:1 Features="Big,ib"
        NodeName=later State=FUTURE
    """
    gres = "NodeName=g1 Name=gpu Type=A100 File=/dev/nvidia[0-2]"
    files = read(conf=conf, beside={"lab-nodes.conf": nodes, "gres.conf": gres})
    found = files.conf.nodes
    assert list(found) == ["g1", "later", "n2", "n9", "n10"]
    assert [name for name, node in found.items() if node.is_usable] == ["g1", "n2", "n10"]
    assert found["n2"] == (14, 900, 0, (), (), 7, 2, 8, True)
    assert found["g1"] == (8, 1000, 3, ("a100",), ("big", "ib"), 1, 1, 4, True)
    assert files.conf.partitions["wide"] == {
        "Nodes": ("g1", "n2"),
        "MaxTime": 2 * 86400,
        "PriorityTier": 5,
        "PriorityJobFactor": 3,
    }
    assert files.paths == tuple(str(tmp_path / n) for n in ("conf", "lab-nodes.conf", "gres.conf"))
    assert "left out (2): later, n9" in files.notes[0]
    assert pickle.loads(pickle.dumps(files)).conf == files.conf


def test_the_digest_follows_the_content_and_not_the_spelling(read):
    digest = read(conf=f"PriorityMaxAge=1-0\n{NODES}").digest
    spelt = "prioritymaxage=1440\r\nSlurmUser=x\r\nnodename=n4,n[1-3] procs=4\r\n"
    spelt += "PARTITIONNAME=all Default=yes Nodes=n[1-4]\r\n"
    shown = "Configuration data as of 2024-01-01\nBOOT_TIME = x\nPriorityFlags     = \n"
    shown += f"PriorityMaxAge    = 1-00:00:00\nLicenses = (null)\n\nSlurmctld at c is UP\n{NODES}"
    assert {read(conf=each).digest for each in (spelt, spelt.encode("utf-16"), shown)} == {digest}
    assert read(conf=f"PriorityMaxAge=2-0\n{NODES}").digest != digest


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("PriorityWeightAge=lots", 'PriorityWeightAge: "lots" is not a whole number'),
        ("PriorityWeigthAge=1", 'Did you mean "PriorityWeightAge"'),
        ("SchedulerParameters=bf_window=0", "bf_window: .* from 1"),
        ("SchedulerType=sched/bakfill", 'Did you mean "sched/backfill"'),
        ("just words", "is not Key=Value"),
        ('NodeName=m Features="a', "unclosed quote"),
        ("NodeName=n2", 'node "n2" is defined twice'),
        ("NodeName=m[1-999999]", "more than the limit"),
        ("NodeName=m CPUs=2 CoreSpecCount=2", "leaves nothing"),
        ("RealMemory=5", "belongs on a NodeName"),
        ("PartitionName=p Nodes=n5", '"n5" is not a node'),
        ("PartitionName=p MaxTime=1h", "is not a time"),
        ("PartitionName=all", "already defined at .*conf:2"),
        ("Include conf", "would include itself"),
        ("Include missing.conf", "there is no file"),
    ],
)
def test_a_fault_in_slurm_conf_has_its_file_line_and_cause(read, line, cause):
    with pytest.raises(InputError, match=f"conf:3: .*{cause}"):
        read(conf=NODES + line)


def test_includes_have_a_limit_of_depth_and_of_number(read):
    with pytest.raises(InputError, match="nested past the limit"):
        read(conf="Include 0", beside={str(n): f"Include {n + 1}" for n in range(20)})
    doubling = {str(n): f"Include {n + 1}\n" * 2 for n in range(12)} | {"12": ""}
    with pytest.raises(InputError, match="past the limit of 1,000 files"):
        read(conf="Include 0", beside=doubling)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("SwitchName=t Switches=u", 'no switch "u"'),
        ("SwitchName=t Switches=s,t", "below itself"),
        ("SwitchName=t", "either Nodes or Switches"),
    ],
)
def test_a_fault_in_topology_conf_has_its_line(read, line, cause):
    with pytest.raises(InputError, match=f"topology.conf:2: .*{cause}"):
        read(conf=NODES, beside={"topology.conf": f"SwitchName=s Nodes=n[1-4]\n{line}"})


COMMANDS = """
sacctmgr -i add account sci Description="Science, all of it" fairshare=3 GrpTRES=cpu=64,mem=1G
add account bio parent=sci MaxJobs=9
create user name=ann,bob accounts=bio
mod user where name=bob set Fairshare=parent MaxWall=1-0
modify account bio set MaxJobs=-1
modify account sci set GrpCPUs=32
add qos low
add qos high Priority=40 MaxJobs=2 MaxTRESPerUser=gres/gpu:a100=1
modify qos high set Preempt+=low,normal
modify qos high set Preempt-=normal
add user gone account=sci
delete user gone
"""
DUMP = """
# sacctmgr dump
QOS - 'low':Description='low: cheap'
QOS - 'high':MaxTRESPerUser=gres/gpu:a100=1:Priority=40:MaxJobsPU=2:Preempt='low'
Cluster - 'lab'
Parent - 'root'
Account - 'sci':Description='science':Fairshare=3:GrpTRES=cpu=32,mem=1024
Parent - 'sci'
Account - 'bio'
Parent - 'bio'
User - 'ann':DefaultAccount='bio'
User - 'bob':MaxWallDurationPerJob=1-00:00:00:Fairshare=2147483647
"""
LISTINGS = """
Cluster|Account|User|Share|GrpTRES|MaxWall|Def QOS|
lab|root||||||
lab| sci||3|cpu=32,mem=1G|||
lab|  bio||||||
lab|   bio|ann|||||
lab|   bio|bob|parent||1-00:00:00||
Name|Priority|GraceTime|Preempt|MaxJobsPU|MaxTRESPU
low||00:00:00|||
high|40|00:00:00|low|2|gres/gpu:a100=1
"""


@pytest.mark.parametrize("text", [COMMANDS, DUMP, LISTINGS], ids=["commands", "dump", "listings"])
def test_the_three_forms_of_accounts_say_the_same(read, text):
    files = read(accounts=text)
    (accounts,) = files.accounts.values()
    parents = {each: accounts.parent(each) for each in accounts.associations}
    sci, bio, bob = Association("sci"), Association("bio"), Association("bio", "bob")
    assert parents == {
        Association("root"): None,
        Association("root", "root"): Association("root"),
        sci: Association("root"),
        bio: sci,
        Association("bio", "ann"): bio,
        bob: bio,
    }
    settings = accounts.associations
    assert settings[sci] | {"Parent": ""} == {
        "Parent": "",
        "Fairshare": 3,
        "GrpTRES cpu": 32,
        "GrpTRES mem": 1024,
    }
    assert (settings[bio], settings[bob]) == (
        {"Parent": "sci"},
        {"Fairshare": -1, "MaxWall": 86400},
    )
    high = {"Priority": 40, "MaxJobsPerUser": 2, "MaxTRESPerUser gres/gpu:a100": 1}
    assert accounts.qos == {"normal": {}, "low": {}, "high": high | {"Preempt": ("low",)}}
    assert not files.notes


@pytest.mark.parametrize(
    ("order", "told"),
    [
        ("bio* empty zoo*", "all are under root"),
        ("bio* sci chem* phys*", "suggests chem in sci, phys in sci."),
        ("arts music* poetry* bio* sci chem*", "music in arts, poetry in arts, chem in sci."),
    ],
)
def test_a_listing_without_parents_is_read_by_its_order_and_says_so(read, order, told):
    rows = ["Account|User|Share", "root||1"]
    for name in order.split():  # those with a star have a user
        rows += [f"{name.strip('*')}||1", *[f"{name.strip('*')}|ann|1"] * name.endswith("*")]
    assert told in read(accounts="\n".join(rows)).notes[0]


@pytest.mark.parametrize("text", ["grant #12", "children's hospital", "a's: b|c", '5" disks'])
def test_a_description_in_a_dump_hides_no_setting_after_it(read, text):
    line = f"Account - 'a':Description='{text}':Fairshare=50:MaxJobs=3:QOS='normal' # a's|b"
    [accounts] = read(accounts=f"Cluster - 'lab'\n{line}").accounts.values()
    expected = {"Fairshare": 50, "MaxJobs": 3, "QOS": ("normal",), "Parent": "root"}
    assert accounts.associations[Association("a")] == expected


def test_an_unclosed_quote_in_a_dump_is_refused(read):
    with pytest.raises(InputError, match=r":1: .* has an unclosed quote"):
        read(accounts="Account - 'a':Description='lab:Fairshare=50")


@pytest.mark.parametrize(
    "text",
    ["Account|Descr|Share\n# a|b\na|grant #12|50", "add account a descr='#12' share=50 # a's|b"],
)
def test_a_hash_in_a_listing_or_in_quotes_is_no_comment(read, text):
    [accounts] = read(accounts=text).accounts.values()
    assert accounts.associations[Association("a")]["Fairshare"] == 50


def test_a_qos_is_added_to_those_that_an_association_inherits(read):
    text = "add account a qos+=high\nadd user u account=a qos=+low\nadd user v account=a qos=low"
    [accounts] = read(accounts=text).accounts.values()
    found = [accounts.associations[Association("a", user)]["QOS"] for user in ("", "u", "v")]
    assert found == [("high", "normal"), ("high", "low", "normal"), ("low",)]


def test_a_list_of_pairs_may_follow_a_blank(read):
    lines = "SchedulerParameters = bf_interval=60,bf_window=2880\nPriorityWeightTRES= CPU=10\n"
    assert read(conf=NODES + lines).conf.parameters == {
        "SchedulerParameters": {"bf_interval": 60, "bf_window": 2880},
        "PriorityWeightTRES": {"cpu": 10},
    }


def test_the_cluster_name_chooses_among_the_accounts_of_several(settings):
    accounts = "Cluster|Account|ParentName|Share\nx|a|root|1\ny|a|root|2"
    given = settings(conf=f"ClusterName=y\n{NODES}", accounts=accounts)
    chosen = SlurmSite(SlurmFiles.read(given.files), given).rules.accounts
    assert chosen.associations[Association("a")]["Fairshare"] == 2
    given = settings(accounts=accounts)
    with pytest.raises(InputError, match=r"several clusters \(x, y\)"):
        SlurmSite(SlurmFiles.read(given.files), given)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("add user u account=b", 'no such account as "b"'),
        ("add user u", "needs an Account"),
        ("modify qos q set priority=1", "no such QOS"),
        ("modify account a set parent=a", "would be below itself"),
        ("modify account a Fairshare=2", "Is `set` missing"),
        ("modify account a set GrpTRES=32", "not a resource and its amount"),
        ("add account c Description='x", "No closing quotation"),
        ("lab|a|u|1", "no header"),
        ("Cluster Account User", "is not a line of sacctmgr dump"),
    ],
)
def test_a_fault_in_the_accounts_has_its_file_line_and_cause(read, line, cause):
    with pytest.raises(InputError, match=f"accounts:2: .*{cause}"):
        read(accounts=f"add account a\n{line}")


def test_reservations_are_read_as_listed_and_as_created(read):
    text = """ReservationName=spring clean StartTime=2024-03-01T08:00:00 EndTime=2024-03-01T09:00:00
       Nodes=n[1-2] NodeCnt=2 CoreCnt=8 Features=(null) PartitionName=(null) Flags=MAINT,FLEX
       TRES=cpu=8
       Users=root Accounts=(null) Licenses=(null) State=INACTIVE Comment=a new floor

    scontrol create reservation starttime=now+2hours duration=30 nodecnt=3 flags=daily user=ann
    create res ReservationName=cores StartTime={75} Duration=1 CoreCnt=2
    """
    files = read(conf=NODES, reservations=text)
    listed, created = (each for _, each in files.reservations)
    hours = datetime(2024, 3, 1, 8), datetime(2024, 3, 1, 9)
    assert listed[:5] == ("spring clean", *hours, 0, ("n1", "n2"))
    assert created[1:6] == (timedelta(hours=2), None, 1800, (), 3)
    assert files.notes == (
        "not modelled in reservation spring clean: FLEX",
        "reservation cores is left out, since it is not of whole nodes",
    )
    with pytest.raises(InputError, match=r"reservations:1: StartTime: .* is not a time"):
        read(conf=NODES, reservations="create reservation StartTime=teatime Duration=1")


def test_what_is_not_modelled_is_named_and_what_is_irrelevant_is_not(settings):
    conf = f"""{NODES}
        SlurmctldPort=6817 MCSPlugin=mcs/none SuspendTime=600 Licenses=matlab:4
        JobSubmitPlugins=lua TopologyPlugin=topology/block PreemptMode=SUSPEND,GANG
        SchedulerParameters=bf_continue,defer,bf_max_job_test=9 SelectTypeParameters=CR_CPU,CR_LLN
        PartitionName=p GraceTime=30 OverSubscribe=FORCE:2 LLN=NO Hidden=YES
    """
    accounts = "add qos q MaxSubmitJobsPerUser=5 GrpTRES=billing=9\nadd account a GrpTRESMins=cpu=1"
    given = settings(conf=conf, accounts=accounts)
    named, suspension, unenforced = SlurmSite(SlurmFiles.read(given.files), given).notes
    assert set(named.partition(": ")[2].split("; ")) == {
        *("SuspendTime", "Licenses", "JobSubmitPlugins", "TopologyPlugin=topology/block", "defer"),
        *("PreemptMode=SUSPEND", "PreemptMode=GANG", "SelectTypeParameters=CR_LLN"),
        *("GraceTime (partition p)", "OverSubscribe=FORCE (partition p)", "GrpTRESMins (of a)"),
        *("MaxSubmitJobsPerUser (QOS q)", "GrpTRES of billing (QOS q)"),
    }
    assert "gives up its nodes" in suspension
    assert "AccountingStorageEnforce" in unenforced


def test_overrides_are_equal_however_they_are_spelt():
    one = SlurmSettings(
        parameters={"priorityweightage": "2000", "BF_INTERVAL": 60.0, "defer": None}
    )
    other = SlurmSettings(parameters={"bf_interval": 60, "PriorityWeightAge": 2000})
    assert (one, hash(one)) == (other, hash(other))
    assert SlurmSettings(**one.model_dump(mode="json")) == pickle.loads(pickle.dumps(other))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"parameters": {"bf_intervall": 1}}, 'Did you mean "bf_interval"'),
        ({"parameters": {"PriorityWeightAge": -1}}, "not a whole number"),
        ({"partitions": {"p": {"MaxTim": 1}}}, 'Did you mean "MaxTime"'),
        ({"partitions": {"p": {"Nodes": "n1"}}}, "needs slurm.conf"),
    ],
)
def test_a_bad_override_is_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        SlurmSettings(**given)
