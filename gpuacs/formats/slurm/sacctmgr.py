"""Reading accounts and QOS from sacctmgr's dumps, its listings, and lists of its commands."""

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpuacs.errors import InputError, quoted
from gpuacs.formats.slurm import values
from gpuacs.formats.slurm.accounts import (
    ENTRY,
    MAX_DEPTH,
    ROOT,
    SELECTORS,
    Accounts,
    Assignment,
    Association,
    Change,
)
from gpuacs.formats.slurm.keys import Settings
from gpuacs.formats.slurm.lines import Line, lines_of
from gpuacs.text.header import list_names

Pair = tuple[str, str, str]  # a key, its operator and its value

MAX_CLUSTERS = 100
MAX_COMMAND = 2**17  # characters
DUMPED = re.compile(r"(?i)\s*(cluster|parent|account|user|qos)\s+-\s+(.*)")
# A dump does not escape the quotes in a text, so a text ends only where a key or a comment follows.
TEXT_ENDS = r"(?=\s*+(?::\s*+\w++\s*+[-+]?=|:?\s*+(?:$|#)))"
DUMPED_TEXT = "|".join(rf"{quote}.*?(?:{quote}{TEXT_ENDS}|$)" for quote in "'\"")
# A colon also occurs in times, and in a resource such as gres/gpu:a100.
DUMPED_FIELD = re.compile(rf"(?i)(?:{DUMPED_TEXT}|gres/\w++:|:(?=[0-9])|[^:])++")
DUMPED_LINE = re.compile(rf"(?:{DUMPED_TEXT}|\\#|[^#])*+")
UNCLOSED = re.compile(r"""\s*+(?:\w++\s*+[-+]?=\s*+)?(['"])(?!.*\1\s*+$)""")
COMMAND = re.compile(r"""(?:'[^']*+'|"[^"]*+"|\\#|[^#])*+""")
ASSIGNED = re.compile(r"(?s)\s*(\w+)\s*([-+]?=)(.*)")
VERBS = {"add": "add", "create": "add", "modify": "modify", "update": "modify"}
VERBS |= {"delete": "delete", "remove": "delete", "show": "", "list": ""}
ENTITIES = {"cluster": "cluster", "account": "account", "acct": "account", "user": "user"}
ENTITIES |= {"qos": "qos", "coordinator": "", "wckey": "", "resource": "", "federation": ""}
FORMS = "a line of sacctmgr dump, of a listing by sacctmgr -P with its header, or a command"


def completed(word: str, words: dict[str, str]) -> str | None:
    """Return the meaning of a word that may be plural or cut short, as in `mod acc`."""
    word = word.lower()
    known = (each for each in words if len(word) > 2 and f"{each}s".startswith(word))
    return words.get(next(known, ""))


def is_listed(text: str) -> bool:
    return "|" in re.sub(r"""=("[^"]*"|'[^']*')""", "", text)


def without_comment(text: str) -> str:
    """Drop a line's comment. A # is none in a text such as 'grant #12', or in a listing's row."""
    is_dumped = DUMPED.fullmatch(text)
    kept = next((DUMPED_LINE if is_dumped else COMMAND).finditer(text))[0]
    return text if not is_dumped and is_listed(kept) else kept


def dumped_fields(text: str) -> list[str]:
    fields: list[str] = DUMPED_FIELD.findall(text)
    if fields and UNCLOSED.match(fields[-1]):
        raise ValueError(f"{quoted(fields[-1])} has an unclosed quote")
    return fields


class Listing:
    """The columns of a listing with bars, and the accounts above its current row."""

    def __init__(self, header: Line) -> None:
        self.titles = [re.sub(r"\s", "", title) for title in header.text.split("|")]
        self.above: list[tuple[int, str]] = []  # each with its indent

    def cells(self, line: Line) -> dict[str, str]:
        if len(cells := line.text.split("|")) != len(self.titles):
            raise line.error(f"has {len(cells)} fields, but its header has {len(self.titles)}")
        return {title: cell for title, cell in zip(self.titles, cells, strict=True) if cell.strip()}

    def parent_by_indent(self, cell: str) -> str | None:
        """Return the parent of an account in a listing of the tree, which indents its rows."""
        indent = len(cell) - len(cell.lstrip())
        self.above = [each for each in self.above if each[0] < indent]
        parent = self.above[-1][1] if self.above else None
        self.above.append((indent, cell.strip()))
        return parent


class AccountsReader:
    """Reads files that may mix the three forms. Afterwards, `notes` has what to tell."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.unknown: list[str] = []
        self.listing: Listing | None = None
        self.cluster, self.parent = "", ROOT  # where a dump has got to
        self.unplaced: list[Change] = []  # the accounts to which a listing gave no parent

    def change(
        self, line: Line, verb: str, entity: str, where: Iterable[Pair], given: Iterable[Pair]
    ) -> Change:
        selected: Settings = {}
        assignments = []
        for is_condition, pairs in ((True, where), (False, given)):
            for name, operator, text in pairs:
                text = text.strip().strip("'\"")
                if not text and ENTRY.proper(name) in ("Preempt", "Flags", "QOS"):
                    assignments.append(Assignment(str(ENTRY.proper(name)), operator, ()))
                if re.fullmatch("0+(:0+)+", text) and ENTRY.proper(name) == "GraceTime":
                    text = "0"
                for key, value in ENTRY.read(name, text, self.unknown).items():
                    if key.lower() == entity or key in SELECTORS:
                        key = "Name" if key.lower() == entity else key
                        selected[key] = (*selected.get(key, ()), *value)
                    elif is_condition:
                        raise ValueError(f"{key} cannot be a condition here. Is `set` missing?")
                    else:
                        key += "PerUser" if (entity, key) == ("qos", "MaxJobs") else ""
                        assignments.append(Assignment(key, operator, value))
        if entity == "cluster" and "Name" in selected:
            selected["Cluster"] = selected["Name"]
        return Change(line, verb, entity, selected, assignments)

    def dumped(self, line: Line, entity: str, rest: str) -> Iterator[Change]:
        name, *fields = dumped_fields(rest) or [""]
        pairs = [("Name", "=", name), *(pair_of(each) for each in fields if each.strip())]
        if entity == "parent":
            self.parent = name.strip(" '\"")
            return
        if entity == "cluster":
            self.cluster, self.parent = name, ROOT
        elif entity != "qos":
            above = "Account" if entity == "user" else "Parent"
            pairs += [("Cluster", "=", self.cluster), (above, "=", self.parent)]
        yield self.change(line, "add", entity, [], pairs)

    def listed(self, line: Line) -> Iterator[Change]:
        keys = [ENTRY.proper(title.replace(" ", "")) for title in line.text.split("|")]
        if {"Account", "Name"} & set(keys) and 2 * sum(map(bool, keys)) > len(keys):
            self.listing = Listing(line)
            return
        if not self.listing:
            raise ValueError("the listing has no header with Account or, for QOS, with Name")
        cells = {ENTRY.proper(key) or key: cell for key, cell in self.listing.cells(line).items()}
        entity = "qos" if "Name" in cells else "user" if "User" in cells else "account"
        if entity == "account" and (account := cells.get("Account", "")):
            parent = self.listing.parent_by_indent(account)
            cells = {"Parent": parent} | cells if parent else cells
        if entity == "user":
            cells.pop("Parent", None)
        change = self.change(line, "add", entity, [], [(k, "=", v) for k, v in cells.items()])
        if entity == "account" and "Parent" not in cells:
            self.unplaced.append(change)
        yield change

    def commanded(self, line: Line) -> Iterator[Change]:
        if len(line.text) > MAX_COMMAND:
            raise ValueError(f"is longer than the limit of {MAX_COMMAND:,} characters")
        words = [word for word in shlex.split(line.text) if not word.startswith("-")]
        while words and Path(words[0]).name in ("sudo", "sacctmgr"):
            del words[0]
        verb, entity = (
            completed(word, known)
            for word, known in zip([*words, "", ""], (VERBS, ENTITIES), strict=False)
        )
        if verb is None or (verb and entity is None):
            raise ValueError(f"{quoted(line.text.strip())} is not {FORMS}")
        where: list[Pair] = []
        given: list[Pair] = []
        into = given if verb == "add" else where
        for word in words[2:]:
            if word.lower() in ("set", "where"):
                into = given if word.lower() == "set" or verb == "add" else where
            elif "=" not in word and into is given and where and verb != "add":
                raise ValueError(f"{quoted(word)} is not Key=Value")
            else:
                into.append(pair_of(word) if "=" in word else ("Name", "=", word))
        if verb and entity:
            yield self.change(line, verb, entity, where, given)

    def changes(self, path: Path) -> Iterator[Change]:
        self.listing, self.cluster, self.parent = None, "", ROOT
        for line in lines_of(path, may_be_empty=False, uncomment=without_comment):
            with line.blamed():
                if dumped := DUMPED.fullmatch(line.text):
                    yield from self.dumped(line, dumped[1].lower(), dumped[2])
                elif is_listed(line.text):
                    yield from self.listed(line)
                else:
                    yield from self.commanded(line)

    def read(self, paths: Iterable[Path]) -> dict[str, Accounts]:
        """Return the accounts of each cluster that the files name, or else of the cluster ""."""
        changes = [change for path in paths for change in self.changes(path)]
        clusters = sorted({name for each in changes for name in each.where.get("Cluster", ())})
        if len(clusters) > MAX_CLUSTERS:
            raise InputError(f"{changes[0].line.path}: names more than {MAX_CLUSTERS} clusters")
        by_cluster = {cluster: accounts_of(cluster, changes) for cluster in clusters or [""]}
        for cluster, accounts in by_cluster.items():
            self.place(accounts, [each for each in self.unplaced if is_for(cluster, each)])
        if unknown := list(dict.fromkeys(self.unknown)):
            self.notes.append(f"unknown keys of accounts are ignored: {list_names(unknown, 12)}")
        return by_cluster

    def place(self, accounts: Accounts, rows: list[Change]) -> None:
        """Give parents to the accounts that no file has placed, and tell how."""
        known = accounts.associations
        listed = dict.fromkeys(name for row in rows for name in row.where["Name"] if name != ROOT)
        names = [
            name for name in listed if "Parent" not in known.get(Association(name), ["Parent"])
        ]
        parents = parents_by_order(names, {each.account for each in known if each.user} - {ROOT})
        for name, parent in parents.items():
            known[Association(name)]["Parent"] = parent
        nested = [f"{name} in {parent}" for name, parent in parents.items() if parent != ROOT]
        if len(names) > 1:
            found = (
                f"its order suggests {list_names(nested, 12)}" if nested else "all are under root"
            )
            self.notes.append(
                f"the listing does not name the accounts' parents, and {found}. "
                "To be sure, use the output of `sacctmgr -P show assoc tree`."
            )


def parents_by_order(names: list[str], with_users: set[str]) -> dict[str, str]:
    """Infer the tree from a listing, which goes depth first and sorts siblings by name.

    If all the names are sorted, it is flat. Otherwise an account without users is taken for the
    parent of the next, and any other account joins the deepest level that it keeps sorted.
    """
    if names == sorted(names) or not with_users:
        return dict.fromkeys(names, ROOT)
    parents, path = {}, [ROOT]
    for name in names:
        if len(path) > 1 and (path[-1] in with_users or len(path) >= MAX_DEPTH):
            while path.pop() > name and len(path) > 1:
                pass
        parents[name] = path[-1]
        path.append(name)
    return parents


def is_for(cluster: str, change: Change) -> bool:
    return cluster in change.where.get("Cluster", [cluster])


def pair_of(text: str) -> Pair:
    if not (pair := ASSIGNED.fullmatch(text)):
        raise ValueError(f"{quoted(text)} is not Key=Value")
    return pair[1], pair[2], pair[3]


def accounts_of(cluster: str, changes: list[Change]) -> Accounts:
    """Make the changes that apply to a cluster. An account may be defined after its children."""
    accounts = Accounts()
    own = [each for each in changes if is_for(cluster, each)]
    for change in own:
        with change.line.blamed():
            accounts.apply(change)
    added = {
        name for each in own if each.entity == "account" for name in each.where.get("Name", ())
    }
    for change in own:
        parents = [str(value) for key, _, value in change.assignments if key == "Parent"]
        for name in (*parents, *change.where.get("Account", ())):
            if name not in added and name != ROOT:
                raise change.line.error(f"there is no such account as {quoted(name)}")
    return accounts


def read_usage(path: Path) -> dict[Association, float]:
    """Read the raw usage of each association from a listing by `sshare -a -P`."""
    header, *rows = list(lines_of(path, may_be_empty=False)) or [Line(path, 1, "")]
    listing = Listing(header)
    if not {"Account", "User", "RawUsage"} <= set(listing.titles):
        raise header.error("is not the header of sshare -a -P, with Account, User and RawUsage")
    usage: dict[Association, float] = {}
    for line in rows:
        cells = {title: cell.strip().lower() for title, cell in listing.cells(line).items()}
        association = Association(*(cells.get(key, "") for key in ("Account", "User", "Partition")))
        if association in usage and not association.user:
            raise line.error(f"account {quoted(association.account)} is listed twice")
        with line.blamed("RawUsage"):
            amount = values.decimal(cells.get("RawUsage", "0"))
        usage[association] = usage.get(association, 0) + amount
    return usage
