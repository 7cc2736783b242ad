# Every setting at its default: the workload of section 5.4 of the GPUACS paper.
# Only CPU is scarce. The requests' minimums would fill 75% of it, and their maximums 105%.
seed: 1
datacenter:                 # or just {file: PATH}, to read a graph or a list of servers
  topology: fat_tree        # fat_tree (k) | bcube, dcell (n, level) | tree (fanout) | pool
  k: 12                     # 432 servers
  server:                   # or a list of kinds: [{gpu: 8, share: 0.25}, {cpu: 32}]
    cpu: 24
    ram: 256GB
    gpu: 0
    power: null             # or {idle: 100, peak: 300, empty: 10}, in watts
  bandwidth: 1Gbps          # for a tree, this may be a list with a value for each level
  scale: 1                  # 1.2 gives 20% more servers of each kind
  sharing: reserved         # reserved | max_min
  power_down: null          # or {after: 10min, wake: 2min}
workload:                   # or {trace: PATH}, to replay a file
  generator: containers
  requests: 35000
  arrival_window: 1000
  walltime: [1, 200]
  containers: 4
  pods: 2
  links: all                # all | ring | star | none
  cpu: [0.1, 1]
  ram: [25MB, 1GB]
  gpu: 0
  bandwidth: {choice: [0Mbps, 0.16Mbps, 0.71Mbps, 2.95Mbps, 4.08Mbps, 5.09Mbps]}
  deadline_factor: null     # or a range such as [1, 1.1], in walltimes after arrival
  runtime_factor: null      # or a range such as [0.7, 1], as a share of the walltime
  classes: null             # or classes for interference, such as [resnet18, lm]
scheduler:
  placement: ahp            # ahp | ahp_published | topsis | best_fit | worst_fit | first_fit
                            # | locality | affinity | round_robin | random | slurm | least_allocated
                            # | most_allocated | kube_scheduler | fgd | gpu_best_fit | dot_product
                            # | gpu_packing | gpu_clustering | gpu_lookahead | FILE.py:NAME
  weights: network          # flat | consolidation | network | {cpu, ram, fragmentation, bandwidth}
  queue: fcfs               # fcfs | spf | sqf_min | sqf_max | saf_min | saf_max | sdaf | edf
                            # | reward | reward_per_time_left | reward_per_work
                            # | priority | las | multifactor | FILE.py:NAME
  dispatch: greedy          # immediate | greedy | strict | easy | reserve | slurm
                            # For a batch log, the default is easy.
  routing: widest           # widest | shortest | ecmp | dmodk
  on_no_route: retry        # retry | give_up
  overrun: continue         # continue | kill, for a slowed request that reaches its walltime
  preemption: none          # none | requeue | cancel | suspend
  groups: none              # none | mcl
  parameters: {}            # numbers for your own functions; see docs/policies.md
slurm: null                 # or {conf: slurm.conf, accounts: PATH}; see docs/slurm.md
# site: infer               # the default for an sacct log; see docs/sites.md
interference: null          # or {matrix: gavel_v100}; see docs/interference.md
virtualization: null        # or {tenants: 5, ratio: 3, migration: pod}; see docs/migrations.md
