"""The built-in topologies. Amounts are millicores, bytes and bit/s."""

import numpy as np

from gpuacs.datacenter.table import Datacenter


def pool(cpu: int, ram: int, gpu: int) -> Datacenter:
    """One server and no network: how batch schedulers see a machine."""
    no_nodes = np.zeros(0, np.int32)
    return Datacenter(
        cpu=np.array([cpu], np.int64),
        ram=np.array([ram], np.int64),
        gpu=np.array([gpu], np.int64),
        forwards=np.zeros(1, bool),
        nodes=1,
        cable_source=no_nodes,
        cable_target=no_nodes,
        cable_capacity=np.zeros(0, np.int64),
    )


def fat_tree(k: int, cpu: int, ram: int, gpu: int, bandwidth: int) -> Datacenter:
    """k³/4 servers, then edge, aggregation and core switches.

    Each of the three layers has one cable per server, in the order that the router expects.
    """
    radix, servers = k // 2, k**3 // 4
    first_edge = servers
    first_aggregation = first_edge + k * radix
    first_core = first_aggregation + k * radix
    cable = np.arange(servers, dtype=np.int32)
    switch, port = np.divmod(cable, radix)
    sources = (cable, first_edge + switch, first_aggregation + switch)
    targets = (
        first_edge + switch,
        first_aggregation + switch // radix * radix + port,
        first_core + switch % radix * radix + port,
    )
    return Datacenter(
        cpu=np.full(servers, cpu, np.int64),
        ram=np.full(servers, ram, np.int64),
        gpu=np.full(servers, gpu, np.int64),
        forwards=np.zeros(servers, bool),
        nodes=first_core + radix * radix,
        cable_source=np.concatenate(sources),
        cable_target=np.concatenate(targets),
        cable_capacity=np.full(3 * servers, bandwidth, np.int64),
        radix=radix,
    )
