"""Running a study's runs on Ray. Start at `executor.py`.

In the sweep's process:  executor    asks for the missing runs, and stores their outcomes
In Ray's driver:         driver      the child process that the driver usually is
                         cluster     starts a private Ray, or joins one
                         dispatcher  sends batches from `run_queue` to `nodes`, sized by `pace`
In Ray's workers:        remote      what Ray calls
                         worker      reports on a batch while `runner` simulates it
"""
