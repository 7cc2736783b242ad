"""A table of hosts, with a column for each level of switches above them."""

from gpuacs.datacenter.arrays import check_size
from gpuacs.datacenter.host_table import HostTable
from gpuacs.text.header import Header, Style, find_header, list_names
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally

HOSTS = ("host", "hostname", "node", "server", "name", "ip")
LEVELS = (  # the usual titles of each, from the top down
    ("core", "dsw", "superspine"),
    ("spine", "psw", "pod", "aggregation", "block"),
    ("leaf", "asw", "tor", "rack", "switch"),
)
KNOWN = (*HOSTS, *(title for level in LEVELS for title in level))


def header_of(source: Source) -> Header:
    return find_header(source, KNOWN, Style()) or Header(())


def first_of(header: Header, titles: tuple[str, ...]) -> str | None:
    return next(filter(header.has, titles), None)


def recognises(source: Source) -> bool:
    header = header_of(source)
    is_log = any(map(header.has, ("submit", "submit_time", "runtime", "duration", "start")))
    return bool(first_of(header, HOSTS) and first_of(header, LEVELS[-1])) and not is_log


def read(source: Source) -> tuple[HostTable, RowTally]:
    from gpuacs.text.table import read_table  # recognising it needs no Polars

    header = header_of(source)
    host, *levels = (first_of(header, titles) for titles in (HOSTS, *LEVELS))
    if not host or not levels[-1]:
        lacking = ", ".join(LEVELS[-1] if host else HOSTS)
        raise ValueError(
            f"is not a table of hosts and switches: it has none of the columns {lacking}"
        )
    used = [host, *filter(None, levels)]
    table = read_table(source, header, used, Style())
    if not len(table):
        raise ValueError("lists no host")
    check_size(len(table), 0)
    if unread := [name for name in header.names if name and name not in used]:
        table.tally.notes.append(f"columns that are not read: {list_names(unread)}")
    switches = zip(*map(table.names, used[1:]), strict=True)
    return HostTable(dict(zip(table.distinct_names(host), switches, strict=True))), table.tally
