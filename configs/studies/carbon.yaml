# How much carbon is saved by powering idle servers down, and by waiting for cleaner hours?
# The series is made up: ten days with sun at noon, and wind that comes and goes.
# For a real one: --set energy.carbon=FILE --set energy.start=DATE
name: carbon
base:
  datacenter:
    topology: tree
    fanout: [16, 4]
    server: {cpu: 32, power: {idle: 120, peak: 400}}
  workload:
    requests: 2000
    arrival_window: 7d
    walltime: [1h, 4h]
    containers: 1
    cpu: [8, 32]
    deadline_factor: [2, 10]
  scheduler.placement: best_fit
  energy.carbon: ../energy/carbon.csv
variants:
  always on: {}
  power down: {datacenter.power_down: &sleep {after: 10min, wake: 2min}}
  wait: {energy.shift: carbon}
  power down and wait: {datacenter.power_down: *sleep, energy.shift: carbon}
repetitions: 10
metric: carbon_kg
baseline: always on
