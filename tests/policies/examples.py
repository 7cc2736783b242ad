"""Policies that several tests share. This file imports nothing that a bare GPU machine lacks."""

import math

import numpy as np

from gpuacs.build.plugin import OwnFunction, Plugin
from gpuacs.policies.capture import capture

HOP = 0.25
SQUARES = np.array([0.0, 1.0, 4.0])


def nearness(server):
    return (
        server.peer_bandwidth + HOP * server.rack_peer_bandwidth + server.peers * server.rack_peers
    )


def everything(server, pod):
    """Reads all that a function can see."""
    if server.free_bandwidth < pod.bandwidth - server.peer_bandwidth:
        return -math.inf
    ram = (server.free_ram - pod.ram_max) / (1 + server.total_ram)
    room = server.free_cpu / server.total_cpu + ram
    shares = float(server.cpu_share) + float(server.ram_share) + float(server.gpu_share)
    busy = server.pods * (pod.cpu_max - pod.cpu_min + pod.ram_min) / (1 + pod.walltime)
    gpus = (server.free_gpu - pod.gpu) / (1 + server.total_gpu)
    place = np.sqrt(SQUARES[(server.rack + pod.number) % 3]) - server.number / pod.request_pods / 64
    port = server.free_bandwidth / (1 + server.total_bandwidth)
    soon = min(server.next_end - pod.now, 8) + server.gpus[1] + (pod.now - pod.submit) * server.rack
    port += soon / 16 + pod.gpu_part + pod.user + pod.priority
    return nearness(server) / 100 + room + shares / 8 - busy + gpus + place / 4 + port


def ageing(request, wait, usage):
    size = np.array([request.cpu_min, request.ram_min, request.gpu]) @ np.array([1, 0.25, 2])
    return size + request.walltime - 2 * wait + usage / 1000


PLUGIN = Plugin(
    OwnFunction(capture(everything, "placement")), OwnFunction(capture(ageing, "queue"))
)
