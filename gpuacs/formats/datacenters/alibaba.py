"""The node lists of Alibaba's GPU traces: cluster-trace-gpu-v2023 and v2026-spot-gpu."""

import numpy as np

from gpuacs.datacenter.arrays import check_size
from gpuacs.datacenter.attributes import ServerSpec
from gpuacs.datacenter.server_list import ServerList
from gpuacs.scale import CORE
from gpuacs.text.header import Header, Style, find_header, folded
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import CPU, MEMORY

COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu")
SPOT_COLUMNS = ("node_name", "cpu_num", "gpu_capacity_num")  # this list gives no memory
MODELS = ("model", "gpu_model")


def header_of(source: Source) -> Header:
    known = set(map(folded, (*COLUMNS, *SPOT_COLUMNS, *MODELS)))
    return find_header(source, known, Style()) or Header(())


def recognises(source: Source) -> bool:
    header = header_of(source)
    return header.has("sn", "cpu_milli") or header.has(*SPOT_COLUMNS)


def read(source: Source) -> tuple[ServerList, RowTally]:
    from gpuacs.text.numbers import amounts, counts  # recognising it needs no Polars
    from gpuacs.text.table import read_table

    header = header_of(source)
    is_spot = header.has(*SPOT_COLUMNS)
    name, cores, *_, gpus = columns = SPOT_COLUMNS if is_spot else COLUMNS
    if missing := [each for each in columns if not header.has(each)]:
        raise ValueError(f"is not an Alibaba node list: it lacks the columns {', '.join(missing)}")
    table = read_table(source, header, (*columns, *MODELS), Style(is_whole=True))
    check_size(len(table), 0)
    names, gpu = table.distinct_names(name), np.nan_to_num(counts(table, gpus))
    cpu = amounts(table, cores, CPU, CORE if is_spot else 1)
    ram = np.zeros(len(table)) if is_spot else amounts(table, "memory_mib", MEMORY, 2**20)
    for column, values in ((cores, cpu), ("memory_mib", ram)):
        table.refuse(np.isnan(values), column, "is not a number, and every node needs one")
    table.refuse(gpu % 1 > 0, gpus, "is not a whole number")
    if is_spot:
        table.tally.notes.append("it gives no memory, so that of a trace's requests is ignored")
    sizes = np.column_stack((cpu, ram, gpu)).astype(np.int64).tolist()
    models = table.values(MODELS[not table.has(MODELS[0])])
    servers = [
        ServerSpec(millicores, memory, count, False, None, model)
        for (millicores, memory, count), model in zip(sizes, models, strict=True)
    ]
    listed = ServerList(list(zip(names, servers, strict=True)))
    listed.has_memory = not is_spot
    return listed, table.tally
