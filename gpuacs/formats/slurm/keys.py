"""The keys of slurm.conf: how each is read, and whether it is modelled."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from gpuacs.errors import quoted, suggestion
from gpuacs.formats.slurm import values
from gpuacs.formats.slurm.hostlist import expand
from gpuacs.formats.slurm.values import Parse, choice, choices, truth, whole

Settings = dict[str, Any]  # parsed values, by their keys' proper spellings
OFF = {"", "0", "no", "none", "off", "false", "unlimited", "infinite", "all", "(null)", "-1"}


def is_on(text: str) -> bool:
    """Tell whether a value switches something on, as lua does and NO or mcs/none does not."""
    return text.lower().rpartition("/none")[1] == "" and text.lower() not in OFF


class Keys:
    """The keys of one kind of line. Case does not matter in a key.

    Args:
        modelled: The parser of each key that the simulation follows.
        unmodelled: Keys that affect scheduling and are not followed. Their value is `is_on`.
        irrelevant: Keys that do not affect scheduling, or whose effect is already in a log.
        aliases: Other spellings of keys.
    """

    def __init__(
        self,
        modelled: Mapping[str, Parse],
        unmodelled: str = "",
        irrelevant: str = "",
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self.modelled, self.unmodelled = modelled, unmodelled.split()
        self.parsers = {**modelled, **dict.fromkeys(self.unmodelled, is_on)}
        self.spellings = {key.lower(): key for key in (*self.parsers, *irrelevant.split())}
        self.spellings |= {old.lower(): key for old, key in (aliases or {}).items()}

    def proper(self, key: str) -> str | None:
        return self.spellings.get(key.lower())

    def read(self, key: str, text: str, unknown: list[str]) -> Settings:
        """Parse one pair of a file. Slurm's keys change, so only a near miss is an error."""
        if not (proper := self.proper(key)):
            near = get_close_matches(key[:80].lower(), self.spellings, n=1, cutoff=0.88)
            if near and self.spellings[near[0]] in self.modelled:
                raise ValueError(f"{quoted(key)} is not a key. {suggestion(key, self.modelled)}")
            unknown.append(key)
        if proper not in self.parsers or text in ("", "(null)"):
            return {}
        try:
            return {proper: self.parsers[proper](text)}
        except ValueError as error:
            raise ValueError(f"{proper}: {error}") from None

    def ignored(self, settings: Settings) -> list[str]:
        """Return the keys that are switched on in some settings, and are not modelled."""
        return [key for key in self.unmodelled if settings.get(key)]


def options(keys: Keys) -> Parse:
    """Return a parser of a list such as bf_interval=60,bf_continue. Unknown ones are kept as on."""

    def parse(text: str) -> Settings:
        found: Settings = {}
        unknown: list[str] = []
        for item in filter(None, map(str.strip, text.lstrip("=").split(","))):
            name, has_value, value = item.partition("=")
            found |= keys.read(name, value if has_value else "yes", unknown)
        return dict(sorted((found | dict.fromkeys(unknown, True)).items()))

    return parse


def positive_span(text: str) -> float:
    if not 0 < (seconds := values.minutes(text)) < 10**10:
        raise ValueError(f"{quoted(text)} is not a time from a minute up")
    return seconds


def host_names(text: str) -> tuple[str, ...]:
    return tuple(expand(text))


def oversubscription(text: str) -> str:
    return choice("no", "yes", "force", "exclusive")(text.partition(":")[0])


COUNT, INTERVAL = whole(0, 10**9), whole(-1, 10**9)
PREEMPT_MODE = choices(
    "off", "cancel", "requeue", "suspend", "gang", "within", "priority", "cluster", "on"
)
MEMORY = dict.fromkeys(
    ("DefMemPerCPU", "DefMemPerGPU", "DefMemPerNode", "MaxMemPerNode"), values.megabytes
)

SCHEDULER_OPTIONS = Keys(
    {
        "assoc_limit_stop": truth,
        "batch_sched_delay": COUNT,
        "default_queue_depth": COUNT,
        "partition_job_depth": COUNT,
        "sched_interval": INTERVAL,
        "sched_max_job_start": COUNT,
        "bf_interval": INTERVAL,
        "bf_window": whole(1, 10**7),
        "bf_resolution": whole(1, 10**9),
        "bf_window_linear": COUNT,
        "bf_max_job_test": whole(1, 10**9),
        "bf_max_job_user": COUNT,
        "bf_max_job_part": COUNT,
        "bf_max_job_start": COUNT,
        "bf_min_age_reserve": COUNT,
        "bf_min_prio_reserve": whole(),
        "bf_job_part_count_reserve": COUNT,
        "preempt_youngest_first": truth,
        "requeue_delay": COUNT,
    },
    unmodelled="""bf_allow_magnetic_slot bf_busy_nodes bf_hetjob_immediate bf_hetjob_prio
        bf_licenses bf_max_job_array_resv bf_max_job_assoc bf_max_job_user_part bf_max_time
        bf_node_space_size bf_one_resv_per_job bf_running_job_reserve bf_topopt_enable
        bf_topopt_iterations defer defer_batch delay_boot max_rpc_cnt max_sched_time
        max_switch_wait pack_serial_at_end preempt_reorder_count preempt_strict_order
        reduce_completing_frag sched_min_interval time_min_as_soft_limit""",
    irrelevant="""allow_zero_lic bb_array_stage_cnt bf_continue bf_yield_interval bf_yield_rpc_cnt
        bf_yield_sleep build_queue_timeout correspond_after_task_cnt disable_hetjob_steps
        disable_job_shrink disable_user_top enable_hetjob_steps enable_user_top extra_constraints
        Ignore_NUMA ignore_constraint_validation ignore_prefer_validation kill_invalid_depend
        max_array_tasks max_depend_depth max_script_size max_submit_line_size no_backup_scheduling
        no_env_cache nohold_on_prolog_fail requeue_on_resume_failure requeue_setup_env_fail
        salloc_wait_nodes sbatch_wait_nodes spec_cores_first step_retry_count step_retry_time
        whole_hetjob""",
    aliases={"max_job_bf": "bf_max_job_test"},
)

PRIORITY_FLAGS = Keys(
    dict.fromkeys(
        (
            *("ACCRUE_ALWAYS", "FAIR_TREE", "NO_FAIR_TREE", "MAX_TRES", "MAX_TRES_GRES"),
            *("NO_NORMAL_ALL", "NO_NORMAL_ASSOC", "NO_NORMAL_PART", "NO_NORMAL_QOS"),
            *("NO_NORMAL_TRES", "SMALL_RELATIVE_TO_TIME"),
        ),
        truth,
    ),
    unmodelled="DEPTH_OBLIVIOUS INCR_ONLY",
    irrelevant="CALCULATE_RUNNING",
)

WEIGHTS = [
    f"PriorityWeight{each}" for each in ("Age", "Assoc", "Fairshare", "JobSize", "Partition", "QOS")
]
PARAMETERS = Keys(
    {
        "ClusterName": str.lower,
        "AccountingStorageEnforce": values.names,
        "SchedulerType": choice("backfill", "builtin", prefix="sched/"),
        "SchedulerParameters": options(SCHEDULER_OPTIONS),
        "SelectType": choice(
            "cons_tres", "cons_res", "linear", "cray_aries", "cray", "serial", prefix="select/"
        ),
        "SelectTypeParameters": values.names,
        "TopologyPlugin": lambda text: text.lower().removeprefix("topology/"),
        "TopologyParam": values.names,
        "PriorityType": choice("multifactor", "basic", prefix="priority/"),
        "PriorityFlags": options(PRIORITY_FLAGS),
        "PriorityCalcPeriod": positive_span,
        "PriorityMaxAge": positive_span,
        "PriorityDecayHalfLife": values.minutes,
        "PriorityFavorSmall": truth,
        "PriorityUsageResetPeriod": choice(
            "none", "now", "daily", "weekly", "monthly", "quarterly", "yearly"
        ),
        **dict.fromkeys(WEIGHTS, whole()),
        "PriorityWeightTRES": values.weights,
        "FairShareDampeningFactor": whole(1, 2**16),
        "PreemptType": choice("none", "partition_prio", "qos", prefix="preempt/"),
        "PreemptMode": PREEMPT_MODE,
        "PreemptExemptTime": values.span,
        "PreemptParameters": values.names,
        "JobRequeue": truth,
        "OverTimeLimit": values.minutes,
        **MEMORY,
    },
    unmodelled="""BurstBufferType CliFilterPlugins CompleteWait Epilog EpilogSlurmctld
        FederationParameters JobSubmitPlugins Licenses MaxMemPerCPU MCSPlugin NodeFeaturesPlugins
        PrioritySiteFactorPlugin Prolog PrologSlurmctld ResvOverRun SuspendTime""",
    irrelevant="""AccountingStorageBackupHost AccountingStorageExternalHost AccountingStorageHost
        AccountingStorageLoc AccountingStorageParameters AccountingStoragePass AccountingStoragePort
        AccountingStorageTRES AccountingStorageType AccountingStorageUser AccountingStoreFlags
        AccountingStoreJobComment AcctGatherEnergyType AcctGatherFilesystemType
        AcctGatherInfinibandType AcctGatherInterconnectType AcctGatherNodeFreq AcctGatherProfileType
        AllowSpecResourcesUsage AuthAltParameters AuthAltTypes AuthInfo AuthType BackupAddr
        BackupController BatchStartTimeout BcastExclude BcastParameters BurstBufferParameters
        CacheGroups CertgenParameters CertgenType CertmgrParameters CertmgrType CheckpointType
        CliFilterParameters CommunicationParameters ControlAddr ControlMachine CoreSpecPlugin
        CpuFreqDef CpuFreqGovernors CredType CryptoType DataParserParameters DebugFlags DefCpuPerGPU
        DependencyParameters DisableRootJobs EioTimeout EnforcePartLimits EpilogMsgTime
        EpilogTimeout ExtSensorsFreq ExtSensorsType FastSchedule FirstJobId GetEnvTimeout GpuFreqDef
        GresTypes GroupUpdateForce GroupUpdateTime HashPlugin HealthCheckInterval
        HealthCheckNodeState HealthCheckProgram HealthCheckTimeout HttpParserType InactiveLimit
        InteractiveStepOptions JobAcctGatherFrequency JobAcctGatherParams JobAcctGatherType
        JobCheckpointDir JobCompHost JobCompLoc JobCompParams JobCompPass JobCompPort JobCompType
        JobCompUser JobContainerType JobCredentialPrivateKey JobCredentialPublicCertificate
        JobDefaults JobFileAppend KeepAliveTime KillOnBadExit KillWait LaunchParameters LaunchType
        LicenseParameters LogTimeFormat MailDomain MailProg MaxArraySize MaxBatchRequeue MaxDBDMsgs
        MaxJobCount MaxJobId MaxNodeCount MaxStepCount MaxTasksPerNode MCSParameters MemLimitEnforce
        MessageTimeout MetricsType MinJobAge MpiDefault MpiParams NamespaceType PluginDir
        PlugStackConfig PowerParameters PowerPlugin PrEpParameters PrEpPlugins PriorityParameters
        PrioritySiteFactorParameters PrivateData ProctrackType PrologEpilogTimeout PrologFlags
        PrologTimeout PropagatePrioProcess PropagateResourceLimits PropagateResourceLimitsExcept
        RebootProgram ReconfigFlags RequeueExit RequeueExitHold ResumeFailProgram ResumeProgram
        ResumeRate ResumeTimeout ResvEpilog ResvProlog ReturnToService RoutePlugin
        SallocDefaultCommand SbcastParameters SchedulerAuth SchedulerPort SchedulerRootFilter
        SchedulerTimeSlice ScronParameters SlurmctldAddr SlurmctldDebug SlurmctldHost
        SlurmctldLogFile SlurmctldParameters SlurmctldPidFile SlurmctldPlugstack SlurmctldPort
        SlurmctldPrimaryOffProg SlurmctldPrimaryOnProg SlurmctldSyslogDebug SlurmctldTimeout
        SlurmdDebug SlurmdLogFile SlurmdParameters SlurmdPidFile SlurmdPort SlurmdSpoolDir
        SlurmdSyslogDebug SlurmdTimeout SlurmdUser SlurmSchedLogFile SlurmSchedLogLevel SlurmUser
        SrunEpilog SrunPortRange SrunProlog StateSaveLocation SuspendExcNodes SuspendExcParts
        SuspendExcStates SuspendProgram SuspendRate SuspendTimeout SwitchParameters SwitchType
        TaskEpilog TaskPlugin TaskPluginParam TaskProlog TCPTimeout TLSParameters TLSType TmpFS
        TrackWCKey TreeWidth UnkillableStepProgram UnkillableStepTimeout UrlParserType UsePAM
        VSizeFactor WaitTime X11Parameters""",
)
# The keys whose values are lists of options, each of which can be overridden by itself.
OPTION_LISTS = {"SchedulerParameters": SCHEDULER_OPTIONS, "PriorityFlags": PRIORITY_FLAGS}

PARTITION = Keys(
    {
        "Nodes": host_names,
        "Default": truth,
        "State": choice("up", "down", "drain", "inactive"),
        "MaxTime": values.minutes,
        "DefaultTime": lambda text: values.minutes("-1" if text.lower() == "none" else text),
        "MinNodes": values.scaled,
        "MaxNodes": values.scaled,
        **dict.fromkeys(("Priority", "PriorityTier", "PriorityJobFactor"), whole(0, 2**16)),
        "QOS": lambda text: "" if text.lower() == "n/a" else text.lower(),
        **dict.fromkeys(("AllowAccounts", "DenyAccounts", "AllowQos", "DenyQos"), values.names),
        "OverSubscribe": oversubscription,
        "Exclusive": str.lower,
        "PreemptMode": PREEMPT_MODE,
        "SelectTypeParameters": values.names,
        "TRESBillingWeights": values.weights,
        **MEMORY,
    },
    unmodelled="""AllowGroups Alternate ExclusiveTopo ExclusiveUser GraceTime LLN MaxCPUsPerNode
        MaxCPUsPerSocket MaxMemPerCPU OverTimeLimit PowerDownOnIdle ReqResv SuspendTime Topology""",
    irrelevant="""AllocNodes CpuBind DefCpuPerGPU DisableRootJobs Hidden ResumeTimeout RootOnly
        SuspendTimeout""",
    aliases={"Shared": "OverSubscribe"},
)


def with_partition_keys(old: Settings, new: Settings) -> Settings:
    """Set some keys of a partition over others. The old key Priority sets two."""
    both = ("PriorityTier", "PriorityJobFactor") if "Priority" in new else ()
    kept = {key: value for key, value in new.items() if key != "Priority"}
    return with_keys(old, dict.fromkeys(both, new.get("Priority")) | kept)


def with_keys(old: Settings, new: Settings) -> Settings:
    """Set some keys over others. A default of memory takes the place of the other kind."""
    rivals = {"DefMemPerCPU", "DefMemPerNode"}
    return {k: v for k, v in old.items() if not (k in rivals and rivals & new.keys())} | new
