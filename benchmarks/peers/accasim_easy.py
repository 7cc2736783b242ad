"""AccaSim's EASY on one 100-core machine. It needs Python 3.9, so it runs as a script of its own.

Usage: python accasim_easy.py LOG.swf, in a scratch folder. Its last line is the seconds taken.
"""

import json
import sys
from pathlib import Path
from time import perf_counter

from accasim.base.allocator_class import FirstFit
from accasim.base.scheduler_class import EASYBackfilling
from accasim.base.simulator_class import Simulator

machine = {"groups": {"pool": {"core": 100, "mem": 10**9}}, "resources": {"pool": 1}}
Path("machine.json").write_text(json.dumps(machine))
simulator = Simulator(
    sys.argv[1],
    "machine.json",
    EASYBackfilling(FirstFit()),
    scheduling_output=False,
    statistics_output=False,
    show_statistics=False,
    RESULTS_FOLDER_PATH=".",
)
began = perf_counter()
simulator.start_simulation()
print(simulator.dispatched_jobs, perf_counter() - began)
