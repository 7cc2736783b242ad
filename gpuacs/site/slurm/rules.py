"""The settings in force: those of the files, with a scenario's overrides."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

from gpuacs.build.site import DAY, MINUTE, Passes
from gpuacs.errors import quoted
from gpuacs.formats.slurm.accounts import ENTRY, Accounts
from gpuacs.formats.slurm.conf import Conf
from gpuacs.formats.slurm.keys import (
    OPTION_LISTS,
    PARAMETERS,
    PARTITION,
    SCHEDULER_OPTIONS,
    WEIGHTS,
    Keys,
    Settings,
    with_keys,
    with_partition_keys,
)
from gpuacs.formats.slurm.values import as_text
from gpuacs.scale import SECOND
from gpuacs.site.slurm.files import SlurmFiles
from gpuacs.text.header import list_names
from gpuacs.text.validation import FieldError

YEAR = 365 * DAY  # Slurm's plans take this for no limit
RESOURCES = ("cpu", "mem", "gres/gpu", "node")  # those that are modelled, by Slurm's names
LIMIT_PREFIXES = ("Grp", "Max", "Min")
WITHOUT_CONF: Settings = {
    "PriorityWeightFairshare": 10_000,
    "PriorityWeightAge": 1_000,
    "AccountingStorageEnforce": ("limits",),
}
TIMED_OPTIONS = {"bf_window": MINUTE} | dict.fromkeys(
    (
        *("batch_sched_delay", "sched_interval", "bf_interval", "bf_resolution"),
        *("bf_window_linear", "bf_min_age_reserve"),
    ),
    SECOND,
)
# The words of each list that are modelled, or that do not affect which jobs run where.
PLAIN_WORDS = {
    "SelectTypeParameters": {
        *(f"cr_{unit}{memory}" for unit in ("cpu", "core", "socket") for memory in ("", "_memory")),
        *("cr_memory", "cr_core_default_dist_block", "cr_pack_nodes", "cr_one_task_per_core"),
        *("none", "other_cons_res", "other_cons_tres"),
    },
    "TopologyParam": {"routetree", "routepart"},
    "PreemptMode": {"off", "cancel", "requeue", "cluster"},
    "PreemptParameters": {"youngest_first", "send_user_signal"},
    "Flags": {
        *("denyonlimit", "overpartqos", "partitionmaxnodes", "partitionminnodes"),
        "partitiontimelimit",
    },
}


class Changes(Protocol):
    """What a scenario's `slurm` section sets over the files."""

    @property
    def parameters(self) -> Mapping[str, Any]: ...

    @property
    def partitions(self) -> Mapping[str, Mapping[str, Any]]: ...


def microseconds(seconds: float) -> int:
    """Convert a length of time. No limit becomes a century."""
    return int(min(seconds * SECOND, 100 * YEAR))


def parsed(given: Mapping[str, Any], keys: Keys) -> Settings:
    """Parse the overrides that are among these keys. An empty one is None."""
    return {
        key: None if value == "" else keys.parsers[key](as_text(value))
        for key, value in given.items()
        if key in keys.parsers
    }


def without_empty(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if value is not None}


def not_modelled(settings: Settings, keys: Keys) -> Iterator[str]:
    """Yield what is set in one line or record, affects scheduling, and is not modelled."""
    yield from keys.ignored(settings)
    for key, value in settings.items():
        if key in PLAIN_WORDS:
            yield from (f"{key}={word.upper()}" for word in value if word not in PLAIN_WORDS[key])
        elif key in ("PriorityWeightTRES", "TRESBillingWeights"):
            yield from (f"{key} of {name}" for name in value if name not in RESOURCES)
        elif " " in key and key.split(" ", 1)[1] not in RESOURCES:
            yield key.replace(" ", " of ", 1)
        elif (key, value) in (("OverSubscribe", "force"), ("OverSubscribe", "yes")) or (
            key == "Exclusive" and value not in ("no", "node")
        ):
            yield f"{key}={value.upper()}"


class Rules:
    """A configuration's parameters, partitions and accounts."""

    def __init__(self, files: SlurmFiles, settings: Changes) -> None:
        self.conf, self.overrides = files.conf, settings.parameters
        stated = files.conf.parameters if files.conf else WITHOUT_CONF
        self.parameters = without_empty(with_keys(stated, parsed(self.overrides, PARAMETERS)))
        for key, options in OPTION_LISTS.items():
            changed = parsed(self.overrides, options)
            self.parameters[key] = without_empty(self.parameters.get(key, {}) | changed)
        self.options: Settings = self.parameters["SchedulerParameters"]
        self.flags = {flag for flag, is_set in self.parameters["PriorityFlags"].items() if is_set}
        if "FAIR_TREE" in self.overrides:
            self.flags -= {"NO_FAIR_TREE"}
            self.flags |= set() if "FAIR_TREE" in self.flags else {"NO_FAIR_TREE"}
        self.partitions, self.default_partition = self.partitions_of(settings.partitions)
        self.new_partitions = [
            n for n in self.partitions if n not in (files.conf or Conf()).partitions
        ]
        self.accounts = self.own_accounts(files.accounts)
        enforced = {*self.parameters.get("AccountingStorageEnforce", ())}
        self.enforces_limits = bool(enforced & {"limits", "safe", "all", "2"})

    def partitions_of(self, overrides: Mapping[str, Any]) -> tuple[dict[str, Settings], str | None]:
        """Return the partitions and the default one. A new one has all the nodes unless told."""
        conf = self.conf or Conf()
        partitions = dict(conf.partitions)
        defaults = [name for name, each in partitions.items() if each.get("Default")]
        for name, given in overrides.items():
            old = partitions.get(name, {"Nodes": ("ALL",)} | conf.partition_defaults)
            new = without_empty(with_partition_keys(old, changed := parsed(given, PARTITION)))
            try:
                new["Nodes"] = conf.nodes_in(new.get("Nodes", ()))
            except ValueError as error:
                raise FieldError(("slurm", "partitions", name, "Nodes"), str(error)) from None
            partitions[name] = new
            defaults += [name] if changed.get("Default") else []
        defaults = [name for name in defaults if partitions[name].get("Default")]
        return partitions, defaults[-1] if defaults else None

    def own_accounts(self, by_cluster: dict[str, Accounts]) -> Accounts | None:
        if len(by_cluster) < 2:
            return next(iter(by_cluster.values()), None)
        if (cluster := self.parameters.get("ClusterName")) not in by_cluster:
            fault = f"none is {quoted(cluster)}" if cluster else "no ClusterName is set"
            raise FieldError(
                ("slurm", "accounts"),
                f"has the accounts of several clusters ({list_names(list(by_cluster))}), but "
                f"{fault}. Choose one with slurm.parameters.ClusterName.",
            )
        return by_cluster[cluster]

    def qos(self, name: str) -> Settings:
        return self.accounts.qos.get(name, {}) if self.accounts else {}

    def weight(self, key: str) -> Any:
        """Return a weight of the priority. Under priority/basic there are none."""
        return 0 if self.parameters.get("PriorityType") == "basic" else self.parameters.get(key, 0)

    @property
    def preempt_type(self) -> str:
        modes = {*self.parameters.get("PreemptMode", ())} - {"off"}
        return str(self.parameters.get("PreemptType", "none")) if modes else "none"

    @property
    def has_tree(self) -> bool:
        return self.parameters.get("TopologyPlugin") == "tree"

    def passes(self) -> Passes:
        keys = self.options.keys() & SCHEDULER_OPTIONS.modelled & Passes.__dataclass_fields__.keys()
        given = {key: self.options[key] for key in keys}
        given |= {key: max(given[key], 0) * TIMED_OPTIONS[key] for key in keys & {*TIMED_OPTIONS}}
        for timer in ("sched_interval", "bf_interval"):  # only -1 turns one off
            if self.options.get(timer) == 0:
                given[timer] = SECOND
        if self.parameters.get("SchedulerType") == "builtin":
            given["bf_interval"] = 0
        overtime = min(microseconds(self.parameters.get("OverTimeLimit", 0)), YEAR)
        return Passes(**given, overtime=Passes.overtime + overtime)

    def ignored_parameters(self) -> Iterator[str]:
        yield from not_modelled(self.parameters, PARAMETERS)
        for key, options in OPTION_LISTS.items():
            listed = self.parameters[key]
            yield from (name for name in listed if name not in options.modelled and listed[name])
        plugin = self.parameters.get("TopologyPlugin", "none")
        if plugin not in ("none", "default", "flat", "tree"):
            yield f"TopologyPlugin=topology/{plugin}"

    def notes(self) -> list[str]:
        """Return notes on the settings that are not modelled, or that can have no effect."""
        ignored = [
            *self.ignored_parameters(),
            *by_owner("partition", self.partitions.items(), PARTITION),
        ]
        if accounts := self.accounts:
            associations = accounts.associations.items()
            ignored += by_owner("QOS", accounts.qos.items(), ENTRY)
            ignored += by_owner("of", ((a.user or a.account, s) for a, s in associations), ENTRY)
        notes = []
        if ignored:
            notes.append(f"these affect scheduling, but are not modelled: {'; '.join(ignored)}")
        if any("SUSPEND" in each for each in ignored):
            notes.append(
                "a job that is suspended gives up its nodes, and resumes on any that have room"
            )
        if self.parameters.get("PreemptType", "none") != self.preempt_type:
            notes.append("PreemptType has no effect, since PreemptMode is not set or is OFF")
        if self.conf and self.has_tree and not self.conf.switches:
            notes.append("TopologyPlugin is topology/tree, but no topology.conf gives switches")
        weights = [key for key in (*WEIGHTS, "PriorityWeightTRES") if self.parameters.get(key)]
        if weights and not self.weight(weights[0]):
            notes.append(f"PriorityType is priority/basic, which ignores {', '.join(weights)}")
        tables = (PARAMETERS, *OPTION_LISTS.values())
        if idle := [key for key in self.overrides if not any(key in t.parsers for t in tables)]:
            notes.append(f"these parameters have no effect on a simulation: {', '.join(idle)}")
        return [*notes, *self.notes_on_accounts()]

    def notes_on_accounts(self) -> Iterator[str]:
        """Yield notes on settings that need the database, and on limits there that do not bind."""
        accounts, partitions = self.accounts, self.partitions.values()
        if not accounts:
            keys = ("PriorityWeightQOS", "PriorityWeightAssoc")
            idle = [key for key in keys if self.weight(key)]
            for key in ("QOS", "AllowAccounts", "AllowQos"):
                if any(each.get(key, "") not in ("", ("all",)) for each in partitions):
                    idle.append(f"a partition's {key}")
            if self.conf and self.weight("PriorityWeightFairshare"):
                yield "without slurm.accounts, each account and each user in it has one share"
            if idle:
                yield f"without slurm.accounts, these have no effect: {', '.join(idle)}"
            return
        if missing := sorted({each.get("QOS", "") for each in partitions} - {"", *accounts.qos}):
            yield f"partitions name QOS that slurm.accounts lacks: {list_names(missing)}"
        has_priorities = any(each.get("Priority") for each in accounts.qos.values())
        if self.weight("PriorityWeightQOS") and not has_priorities:
            yield (
                "PriorityWeightQOS has no effect, as no QOS has a priority. A dump may lack the "
                "QOS: add the output of `sacctmgr -P show qos` to slurm.accounts."
            )
        records = (*accounts.qos.values(), *accounts.associations.values())
        has_limits = any(key.startswith(LIMIT_PREFIXES) for each in records for key in each)
        if has_limits and not self.enforces_limits:
            yield "no limit of slurm.accounts binds, as AccountingStorageEnforce lacks `limits`"


def by_owner(kind: str, owners: Iterable[tuple[str, Settings]], keys: Keys) -> list[str]:
    """Return what is not modelled, each with the first few partitions or the like that set it."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for name, settings in owners:
        for each in not_modelled(settings, keys):
            found[each][name] = None
    return [f"{each} ({kind} {list_names(list(names), 3)})" for each, names in found.items()]
