# How many requests are accepted when they have deadlines, and when they may wait?
# Section 5.4 of the GPUACS paper: the default scenario, with three kinds of request.
name: deadlines
base: {scheduler.on_no_route: give_up}  # the paper tries no other servers
variants:
  # In the `retry` variants a request waits in the queue, where the paper resubmits it.
  standard, high-availability, no-retry:
    scheduler: &ha {placement: worst_fit, dispatch: immediate, routing: shortest}
  standard, consolidation, no-retry:
    scheduler: &packed {placement: best_fit, dispatch: immediate, routing: shortest}
  standard, ahp-published, no-retry:
    scheduler: &published {placement: ahp_published, dispatch: immediate}
  standard, ahp, no-retry:
    scheduler: &ahp {placement: ahp, dispatch: immediate}
  standard, high-availability, retry:
    scheduler: &ha-retry {placement: worst_fit, dispatch: easy, routing: shortest}
  standard, consolidation, retry:
    scheduler: &packed-retry {placement: best_fit, dispatch: easy, routing: shortest}
  standard, ahp-published, retry:
    scheduler: &published-retry {placement: ahp_published, dispatch: greedy}
  standard, ahp, retry:
    scheduler: &ahp-retry {placement: ahp, dispatch: greedy}

  deadline, high-availability, no-retry:
    workload: &deadline {deadline_factor: [1, 1.1]}
    scheduler: *ha
  deadline, consolidation, no-retry: {workload: *deadline, scheduler: *packed}
  deadline, ahp-published, no-retry: {workload: *deadline, scheduler: *published}
  deadline, ahp, no-retry: {workload: *deadline, scheduler: *ahp}
  deadline, high-availability, retry: {workload: *deadline, scheduler: *ha-retry}
  deadline, consolidation, retry: {workload: *deadline, scheduler: *packed-retry}
  deadline, ahp-published, retry: {workload: *deadline, scheduler: *published-retry}
  deadline, ahp, retry: {workload: *deadline, scheduler: *ahp-retry}

  early-end, high-availability, no-retry:
    workload: &early-end {deadline_factor: [1, 1.1], runtime_factor: [0.7, 1]}
    scheduler: *ha
  early-end, consolidation, no-retry: {workload: *early-end, scheduler: *packed}
  early-end, ahp-published, no-retry: {workload: *early-end, scheduler: *published}
  early-end, ahp, no-retry: {workload: *early-end, scheduler: *ahp}
  early-end, high-availability, retry: {workload: *early-end, scheduler: *ha-retry}
  early-end, consolidation, retry: {workload: *early-end, scheduler: *packed-retry}
  early-end, ahp-published, retry: {workload: *early-end, scheduler: *published-retry}
  early-end, ahp, retry: {workload: *early-end, scheduler: *ahp-retry}
repetitions: 10
baseline: ahp, no-retry
published:
  source: Rodrigues et al., "Time-constrained and network-aware containers scheduling in GPU era", Table 6. It has one figure for AHP, which is shown for both AHP rules. docs/paper.md says why the figures differ.
  values:
    standard, high-availability, no-retry: {acceptance_ratio: 0.5240}
    standard, consolidation, no-retry: {acceptance_ratio: 0.5514}
    standard, ahp-published, no-retry: {acceptance_ratio: 0.9705}
    standard, ahp, no-retry: {acceptance_ratio: 0.9705}
    standard, high-availability, retry: {acceptance_ratio: 1}
    standard, consolidation, retry: {acceptance_ratio: 1}
    standard, ahp-published, retry: {acceptance_ratio: 1}
    standard, ahp, retry: {acceptance_ratio: 1}
    deadline, high-availability, no-retry: {acceptance_ratio: 0.6958}
    deadline, consolidation, no-retry: {acceptance_ratio: 0.5649}
    deadline, ahp-published, no-retry: {acceptance_ratio: 0.9868}
    deadline, ahp, no-retry: {acceptance_ratio: 0.9868}
    deadline, high-availability, retry: {acceptance_ratio: 0.2055}
    deadline, consolidation, retry: {acceptance_ratio: 0.2923}
    deadline, ahp-published, retry: {acceptance_ratio: 1}
    deadline, ahp, retry: {acceptance_ratio: 1}
    early-end, high-availability, no-retry: {acceptance_ratio: 0.4569}
    early-end, consolidation, no-retry: {acceptance_ratio: 0.5915}
    early-end, ahp-published, no-retry: {acceptance_ratio: 0.9743}
    early-end, ahp, no-retry: {acceptance_ratio: 0.9743}
    early-end, high-availability, retry: {acceptance_ratio: 0.3210}
    early-end, consolidation, retry: {acceptance_ratio: 1}
    early-end, ahp-published, retry: {acceptance_ratio: 1}
    early-end, ahp, retry: {acceptance_ratio: 1}
