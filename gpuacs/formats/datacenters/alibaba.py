"""The node lists of Alibaba's GPU cluster trace (cluster-trace-gpu-v2023)."""

import numpy as np

from gpuacs.datacenter.arrays import check_size
from gpuacs.datacenter.attributes import ServerSpec
from gpuacs.datacenter.server_list import ServerList
from gpuacs.text.header import Header, Style, find_header, folded
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import CPU, MEMORY

COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu")


def header_of(source: Source) -> Header:
    return find_header(source, set(map(folded, COLUMNS)), Style()) or Header(())


def recognises(source: Source) -> bool:
    return header_of(source).has("sn", "cpu_milli")


def read(source: Source) -> tuple[ServerList, RowTally]:
    from gpuacs.text.numbers import amounts, counts  # recognising it needs no Polars
    from gpuacs.text.table import read_table

    header = header_of(source)
    if missing := [name for name in COLUMNS if not header.has(name)]:
        raise ValueError(f"is not an Alibaba node list: it lacks the columns {', '.join(missing)}")
    table = read_table(source, header, COLUMNS, Style(is_whole=True))
    check_size(len(table), 0)
    names, gpu = table.distinct_names("sn"), np.nan_to_num(counts(table, "gpu"))
    cpu, ram = amounts(table, "cpu_milli", CPU, 1), amounts(table, "memory_mib", MEMORY, 2**20)
    for name, values in (("cpu_milli", cpu), ("memory_mib", ram)):
        table.refuse(np.isnan(values), name, "is not a number, and every node needs one")
    table.refuse(gpu % 1 > 0, "gpu", "is not a whole number")
    sizes = np.column_stack((cpu, ram, gpu)).astype(np.int64).tolist()
    servers = [ServerSpec(cores, memory, gpus, False, None) for cores, memory, gpus in sizes]
    return ServerList(list(zip(names, servers, strict=True))), table.tally
