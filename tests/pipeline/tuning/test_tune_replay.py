"""A search on a replay of a trace, which no seed changes."""

import json

from tests.pipeline.searching import in_process, searched
from tests.pipeline.store.folders import jobs_in


def test_the_smallest_scale_within_a_percentile_is_found_with_one_run_for_each_trial(tmp_path):
    # On one, two and three cores the delays are (0, 10, 30), (0, 0, 10) and (0, 0, 0).
    tune = {"minimize": "datacenter.scale", "constraints": {"p87.5_delay": {"max": "0.25min"}}}
    tune["search"] = {"datacenter.scale": {"low": 1, "high": 3, "step": 1}}
    with in_process() as done:
        study = {"base": jobs_in(tmp_path), "tune": tune, "repetitions": 4}
        result, verdict = searched(study, tmp_path / "out")
    assert sorted((each.datacenter.scale, each.seed) for each in done) == [(1, 1), (2, 1), (3, 1)]
    assert result.trials.sort("datacenter.scale")["p87.5_delay_mean"].to_list() == [25, 7.5, 0]
    assert (result.best.datacenter.scale, result.is_confirmed) == (2, True)
    assert "exact for this trace" in verdict
    assert "unseen" not in verdict
    stored = json.loads((tmp_path / "out/tune.json").read_text())
    assert (stored["is_exact"], stored["searched"]) == (True, ["datacenter.scale"])
    values = [float(stored[f"{whose}_values"]["datacenter.scale"]) for whose in ("winner", "base")]
    assert (values, " ".join(stored["sentences"])) == ([2, 1], verdict)
