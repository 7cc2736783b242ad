"""The accounts, users and QOS of Slurm's database, and the changes that build them up."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from math import inf
from typing import NamedTuple

from gpuacs.errors import quoted
from gpuacs.formats.slurm import values
from gpuacs.formats.slurm.keys import PREEMPT_MODE, Keys, Settings
from gpuacs.formats.slurm.lines import Line
from gpuacs.formats.slurm.values import Parse, whole

ROOT = "root"
USES_PARENT = -1  # in place of a number of shares
MAX_ASSOCIATIONS = 10**6
MAX_DEPTH = 100


def shares(text: str) -> int:
    if text.lower() in ("parent", str(2**31 - 1)):
        return USES_PARENT
    return 1 if text == "-1" else whole()(text)


def clearable(parse: Parse) -> Parse:
    """Return a parser for which -1 clears the setting."""
    return lambda text: inf if text == "-1" else parse(text)


def one_resource(name: str) -> Parse:
    return lambda text: values.amounts(f"{name}={text}")


# The limits on resources, each with its older keys that are for one resource.
TRES_LIMITS = {
    "GrpTRES": {"GrpCPUs": "cpu", "GrpNodes": "node", "GrpMem": "mem", "GrpMemory": "mem"},
    "GrpTRESRunMins": {"GrpCPURunMins": "cpu"},
    "MaxTRESPerJob": {"MaxCPUs": "cpu", "MaxCPUsPerJob": "cpu"}
    | {"MaxNodes": "node", "MaxNodesPerJob": "node"},
    "MaxTRESPerNode": {},
    "MaxTRESMinsPerJob": {"MaxCPUMins": "cpu", "MaxCPUMinsPerJob": "cpu"},
    "MinTRESPerJob": {"MinCPUs": "cpu", "MinCPUsPerJob": "cpu"},
    "MaxTRESPerUser": {"MaxCPUsPU": "cpu", "MaxCPUsPerUser": "cpu"}
    | {"MaxNodesPU": "node", "MaxNodesPerUser": "node"},
    "MaxTRESPerAccount": {},
    "MaxTRESRunMinsPerUser": {},
    "MaxTRESRunMinsPerAccount": {},
}
OLDER = {old: key for key, each in TRES_LIMITS.items() for old in each}
JOB_LIMITS = ("GrpJobs", "MaxJobs", "MaxJobsPerUser", "MaxJobsPerAccount")
SELECTORS = ("Name", "Cluster", "Account", "User", "Partition")
UNMODELLED = """GraceTime GrpJobsAccrue GrpSubmitJobs GrpTRESMins GrpWall LimitFactor MaxJobsAccrue
    MaxJobsAccruePerAccount MaxJobsAccruePerUser MaxSubmitJobs MaxSubmitJobsPerAccount
    MaxSubmitJobsPerUser MaxTRESRunMins MinPrioThreshold UsageThreshold"""
SHORT = {"PerUser": "PU", "PerAccount": "PA"}
ENTRY = Keys(
    {
        **dict.fromkeys((*SELECTORS, "QOS", "Preempt", "Flags"), values.names),
        **dict.fromkeys(("Parent", "DefaultAccount", "DefaultQOS"), str.lower),
        "Fairshare": shares,
        "Priority": clearable(whole()),
        "UsageFactor": clearable(values.decimal),
        "PreemptMode": PREEMPT_MODE,
        "PreemptExemptTime": values.span,
        "MaxWall": values.minutes,
        **dict.fromkeys(JOB_LIMITS, values.scaled),
        **dict.fromkeys(TRES_LIMITS, values.amounts),
        **{old: one_resource(of) for each in TRES_LIMITS.values() for old, of in each.items()},
    },
    UNMODELLED,
    """Admin AdminLevel Comment Coordinator Coordinators DefaultWCKey DefWCKey Descr Description ID
        LFT Lineage Org Organization ParentID ParID RawUsage RGT WCKey WCKeys""",
    aliases={
        **{f"{key}s": key for key in SELECTORS},
        **{
            key.replace(long, short): key
            for key in (*TRES_LIMITS, *JOB_LIMITS, *UNMODELLED.split())
            for long, short in SHORT.items()
        },
        **dict.fromkeys(("Share", "Shares"), "Fairshare"),
        **dict.fromkeys(("ParentName", "ParName"), "Parent"),
        **dict.fromkeys(("MaxWallDurationPerJob", "MaxWallDuration"), "MaxWall"),
        **dict.fromkeys(("GrpSubmit", "GrpSubmitJob"), "GrpSubmitJobs"),
        **dict.fromkeys(("MinPrioThres", "MinPrioThresh"), "MinPrioThreshold"),
        "Acct": "Account",
        "DefAcct": "DefaultAccount",
        "DefQOS": "DefaultQOS",
        "QosLevel": "QOS",
        "GrpCPUMins": "GrpTRESMins",
        "MaxTRES": "MaxTRESPerJob",
        "MaxTRESPJ": "MaxTRESPerJob",
        "MaxTRESPN": "MaxTRESPerNode",
        "MaxTRESMins": "MaxTRESMinsPerJob",
        "MinTRES": "MinTRESPerJob",
        "MaxSubmit": "MaxSubmitJobs",
        "MaxSubmitPU": "MaxSubmitJobsPerUser",
        "MaxSubmitPA": "MaxSubmitJobsPerAccount",
        "UsageThres": "UsageThreshold",
    },
)


class Association(NamedTuple):
    """An account, or a user in an account, who may be so for one partition only."""

    account: str
    user: str = ""
    partition: str = ""


class Assignment(NamedTuple):
    key: str
    operator: str  # =, or for a list += or -=
    value: object


class Change(NamedTuple):
    """One sacctmgr command, or a line of a dump or a listing, which adds what it describes."""

    line: Line
    verb: str  # add, modify or delete
    entity: str  # cluster, account, user or qos
    where: Settings  # a tuple of names for some of SELECTORS
    assignments: list[Assignment]


def assign(settings: Settings, assignments: list[Assignment]) -> None:
    """Change some settings. A limit on a resource has a key such as "GrpTRES cpu"."""
    for key, operator, value in assignments:
        changed = {key: value}
        if isinstance(value, dict):
            changed = {f"{OLDER.get(key, key)} {name}": each for name, each in value.items()}
        elif isinstance(value, tuple):
            added = {each.lstrip("+") for each in value if each[0] != "-" and operator != "-="}
            removed = {each.lstrip("-") for each in value} - added
            is_relative = operator != "=" or any(each[0] in "+-" for each in value)
            old = set(settings.get(key, ())) if is_relative else set()
            changed = {key: tuple(sorted((old | added) - {r for r in removed if r[:1] != "+"}))}
        settings |= changed
        for cleared in (name for name, each in changed.items() if each == inf or each is False):
            del settings[cleared]


@dataclass
class Accounts:
    """One cluster's associations and QOS. A new database has root, as account and user."""

    associations: dict[Association, Settings] = field(
        default_factory=lambda: {Association(ROOT): {}, Association(ROOT, ROOT): {}}
    )
    qos: dict[str, Settings] = field(default_factory=lambda: {"normal": {}})
    default_accounts: dict[str, str] = field(default_factory=dict)  # by user
    of_user: dict[str, list[Association]] = field(
        default_factory=lambda: {ROOT: [Association(ROOT, ROOT)]}
    )

    def parent(self, association: Association) -> Association | None:
        if association.user:
            return Association(association.account)
        if association.account == ROOT:
            return None
        return Association(self.associations.get(association, {}).get("Parent", ROOT))

    def lineage(self, association: Association | None) -> Iterator[Association]:
        """Yield an association, and then each account above it."""
        while association:
            yield association
            association = self.parent(association)

    def added(self, change: Change) -> list[Association]:
        names, where = change.where["Name"], change.where
        if change.entity == "account":
            return [Association(name) for name in names]
        default = [value for key, _, value in change.assignments if key == "DefaultAccount"]
        if not (accounts := where.get("Account", default)):
            raise ValueError("a new user needs an Account")
        partitions = where.get("Partition", [""])
        if len(self.associations) + len(names) * len(accounts) * len(partitions) > MAX_ASSOCIATIONS:
            raise ValueError(f"there would be over the limit of {MAX_ASSOCIATIONS:,} associations")
        return [Association(*each) for each in product(accounts, names, partitions)]

    def selected(self, change: Change) -> list[Association]:
        where = change.where
        if change.entity == "account":
            found = [Association(name) for name in where.get("Name", ())]
            found = found or [each for each in self.associations if not each.user]
        else:
            found = [
                each
                for user in where.get("Name", self.of_user)
                for each in self.of_user.get(user, ())
                if each.account in where.get("Account", [each.account])
                and each.partition in where.get("Partition", [each.partition])
            ]
        return [each for each in found if each in self.associations]

    def apply(self, change: Change) -> None:
        """Make a change, or raise a ValueError."""
        names = change.where.get("Name", ())
        if change.verb == "add" and not names:
            raise ValueError(f"the new {change.entity} has no name")
        if change.entity == "cluster":
            assign(self.associations[Association(ROOT)], change.assignments)
        elif change.entity == "qos":
            self.change_qos(change)
        elif found := self.added(change) if change.verb == "add" else self.selected(change):
            for association in found:
                self.change_association(association, change)
        else:
            raise ValueError(f"there is no such {change.entity} as {quoted(','.join(names))}")

    def change_qos(self, change: Change) -> None:
        for name in change.where.get("Name", list(self.qos)):
            if change.verb != "add" and name not in self.qos:
                raise ValueError(f"there is no such QOS as {quoted(name)}")
            assign(self.qos.setdefault(name, {}), change.assignments)
            if change.verb == "delete":
                del self.qos[name]

    def change_association(self, association: Association, change: Change) -> None:
        account, user, _ = association
        if change.verb == "delete":
            for each in [association] if user else self.within(association):
                del self.associations[each]
            return
        if user and association not in self.associations:
            self.of_user.setdefault(user, []).append(association)
            self.default_accounts.setdefault(user, account)
        settings = self.associations.setdefault(association, {})
        lists = [each for each in change.assignments if each.key == "QOS"]
        inherits = lists and "QOS" not in settings
        assign(settings, change.assignments)
        if default := settings.pop("DefaultAccount", None):
            self.default_accounts[user] = default
        for depth, above in enumerate(self.lineage(self.parent(association))):
            if above == association or depth >= MAX_DEPTH:
                cause = f"itself, or more than {MAX_DEPTH} others"
                raise ValueError(f"account {quoted(account)} would be below {cause}")
        if inherits:  # a change such as +high is to the list of the account above
            settings["QOS"] = self.allowed_qos(self.parent(association))
            assign(settings, lists)

    def allowed_qos(self, association: Association | None) -> object:
        above = (self.associations.get(each, {}) for each in self.lineage(association))
        return next((each["QOS"] for each in above if "QOS" in each), ("normal",))

    def within(self, account: Association) -> list[Association]:
        """Return an account and all that is below it. The root cannot be deleted."""
        below = [each for each in self.associations if account in self.lineage(each)]
        return [each for each in below if each != Association(ROOT)]
