"""Small scenarios of each way in which a run differs from the plainest."""

from gpuacs import Scenario

SERVER = {"cpu": 8, "power": {"idle": 100, "peak": 300}}
SITE = {"datacenter": {"k": 4, "server": SERVER}}
BUSY = {"requests": 300, "arrival_window": 600, "deadline_factor": [1, 4]}
CROWD = SITE | {
    "workload": BUSY,
    "interference": {"matrix": {"a": {"a": 0.5, "b": 0.8}, "b": {"a": 0.3, "b": 0.9}}},
}
CLOUD = SITE | {
    "workload": BUSY | {"links": "none"},
    "virtualization": {"tenants": 2, "start": "packed", "migration": "pod"},
}
JOBS = {
    "datacenter": {"fanout": [2, 2, 4], "server": SERVER},
    "workload": {"generator": "elastic", "requests": 60, "mean_vms": 8, "arrival_window": 300},
}
SETTINGS = {
    "plain": SITE | {"workload": BUSY},
    "interference": CROWD,
    "virtualization": CLOUD,
    "overrun_kill": CROWD | CLOUD | {"scheduler": {"dispatch": "easy", "overrun": "kill"}},
    "jsa": JOBS | {"scheduler": {"dispatch": "jsa"}},
    "psp": JOBS | {"scheduler": {"dispatch": "psp"}},
}
KINDS = {name: Scenario(**settings) for name, settings in SETTINGS.items()}
