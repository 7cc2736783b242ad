# How much does the order of the queue change acceptance?
# Section 5.5 of the GPUACS paper: the default scenario, with no resubmission.
name: queue-policies
base:
  scheduler: {dispatch: immediate, on_no_route: give_up}  # the paper tries no other servers
variants:
  # The paper's two EASY baselines. No request may wait here, so nothing is backfilled.
  high-availability: {scheduler: {placement: worst_fit, routing: shortest}}
  consolidation: {scheduler: {placement: best_fit, routing: shortest}}
  ahp-published: {scheduler.placement: ahp_published}
  ahp: {scheduler.placement: ahp}
grid:
  scheduler.queue: [fcfs, spf, saf_min, saf_max, sqf_min, sqf_max, sdaf]
repetitions: 10
baseline: ahp, fcfs
published:
  source: Rodrigues et al., "Time-constrained and network-aware containers scheduling in GPU era", Table 7. It has one figure for AHP, which is shown for both AHP rules. docs/paper.md says why the figures differ.
  values:
    high-availability, fcfs: {acceptance_ratio: 0.5240}
    high-availability, spf: {acceptance_ratio: 0.7603}
    high-availability, saf_min: {acceptance_ratio: 0.6033}
    high-availability, saf_max: {acceptance_ratio: 0.6033}
    high-availability, sqf_min: {acceptance_ratio: 0.5602}
    high-availability, sqf_max: {acceptance_ratio: 0.5602}
    high-availability, sdaf: {acceptance_ratio: 0.6033}
    consolidation, fcfs: {acceptance_ratio: 0.5240}
    consolidation, spf: {acceptance_ratio: 0.6753}
    consolidation, saf_min: {acceptance_ratio: 0.5577}
    consolidation, saf_max: {acceptance_ratio: 0.5577}
    consolidation, sqf_min: {acceptance_ratio: 0.5761}
    consolidation, sqf_max: {acceptance_ratio: 0.5763}
    consolidation, sdaf: {acceptance_ratio: 0.5577}
    ahp-published, fcfs: {acceptance_ratio: 0.9705}
    ahp-published, spf: {acceptance_ratio: 0.9625}
    ahp-published, saf_min: {acceptance_ratio: 0.9625}
    ahp-published, saf_max: {acceptance_ratio: 0.9625}
    ahp-published, sqf_min: {acceptance_ratio: 0.9715}
    ahp-published, sqf_max: {acceptance_ratio: 0.9715}
    ahp-published, sdaf: {acceptance_ratio: 0.9625}
    ahp, fcfs: {acceptance_ratio: 0.9705}
    ahp, spf: {acceptance_ratio: 0.9625}
    ahp, saf_min: {acceptance_ratio: 0.9625}
    ahp, saf_max: {acceptance_ratio: 0.9625}
    ahp, sqf_min: {acceptance_ratio: 0.9715}
    ahp, sqf_max: {acceptance_ratio: 0.9715}
    ahp, sdaf: {acceptance_ratio: 0.9625}
