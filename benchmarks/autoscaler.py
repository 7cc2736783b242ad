"""A Ray cluster that Ray's own autoscaler grows and shrinks, with all its nodes on this machine.

It listens only on loopback, and contacts nothing. `ray.cluster_utils.AutoscalingCluster` is not
used, because it stops every Ray on the machine.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from pipeline.execution.cluster import prepare_private_home
from pipeline.processes.scratch import scratch
from pipeline.tracking.server import free_port

PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
HEAD_ID = "f" * 51 + "00000"  # the one that this provider expects
STORE_BYTES = 10**8
UNUSED = (  # but the autoscaler needs each key
    *("cluster_synced_files", "initialization_commands", "setup_commands", "head_setup_commands"),
    *("worker_setup_commands", "head_start_ray_commands", "worker_start_ray_commands"),
)


@dataclass(frozen=True)
class AutoscalingCluster:
    address: str
    head: psutil.Process
    environment: dict[str, str]  # that a process needs to join it

    def workers(self) -> int:
        """Count the nodes besides the head, each of which has one raylet."""
        raylets = 0
        for process in self.head.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                raylets += process.name() == "raylet" and process.status() != psutil.STATUS_ZOMBIE
        return raylets - 1


def configuration(address: str, groups: dict[str, tuple[dict, int]], idle_seconds: float) -> dict:
    kinds = {"ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0}}
    for name, (resources, most) in groups.items():
        resources = resources | {"object_store_memory": STORE_BYTES}
        kinds[name] = {"resources": resources, "node_config": {}, "max_workers": most}
    provider = {"type": "external", "module": PROVIDER, "gcs_address": address}
    for switch in ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"):
        provider[switch] = True
    return {
        "cluster_name": "gpuacs",
        "provider": provider | {"launch_multiple": True},
        "available_node_types": kinds,
        "head_node_type": "ray.head.default",
        "max_workers": sum(most for _, most in groups.values()),
        "idle_timeout_minutes": idle_seconds / 60,
        "upscaling_speed": 1.0,
        "auth": {},
        "file_mounts": {},
    } | {key: [] for key in UNUSED}


@contextmanager
def autoscaling_cluster(
    groups: dict[str, tuple[dict, int]], idle_seconds: float, version: int = 2, **settings: str
) -> Iterator[AutoscalingCluster]:
    """Start a head with no cores. Afterwards it is killed, with all that it has started.

    Args:
        groups: For each group of workers, a node's resources and the most nodes.
        idle_seconds: After which a node that does nothing is removed.
        version: Of Ray's autoscaler, 1 or 2.
        settings: More environment variables for every node.
    """
    with scratch(Path("/tmp")) as home:
        address, file = f"127.0.0.1:{(port := free_port(0))}", home.path / "autoscaler.json"
        file.write_text(json.dumps(configuration(address, groups, idle_seconds)))
        joining = prepare_private_home(home.path) | settings
        faked = {"RAY_FAKE_CLUSTER": "1", "RAY_CLOUD_INSTANCE_ID": HEAD_ID}
        faked |= {"AUTOSCALER_UPDATE_INTERVAL_S": "1", "AUTOSCALER_METRIC_PORT": str(free_port(0))}
        faked["RAY_enable_autoscaler_v2"] = str(version - 1)
        command = [Path(sys.executable).with_name("ray"), "start", "--head", "--block"]
        command += [f"--port={port}", "--num-cpus=0", f"--autoscaling-config={file}"]
        command += [f"--object-store-memory={STORE_BYTES}", "--include-dashboard=false"]
        command += ["--dashboard-agent-listen-port=0", f"--ray-client-server-port={free_port(0)}"]
        command += ["--min-worker-port=0", "--max-worker-port=0"]
        environment = os.environ | joining | faked | home.environment
        said = home.path / "said"
        with (
            said.open("w") as log,
            psutil.Popen(command, env=environment, cwd=home.path, stdout=log, stderr=log) as head,
        ):
            try:
                while not (home.path / "ray" / "ray_current_cluster").exists():
                    assert head.poll() is None, "Ray's head did not start"
                    time.sleep(0.1)
                yield AutoscalingCluster(address, head, joining)
            finally:
                if head.poll() is not None:
                    print(said.read_text()[-4000:], file=sys.stderr)
                head.kill()
