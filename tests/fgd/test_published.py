"""The GPU placements against the published fill tests, in the authors' own orders."""

import pytest

from tests.fgd.published import LISTS, NAMES, our_curve, their_curve


@pytest.mark.parametrize("name", LISTS)
@pytest.mark.parametrize("placement", NAMES)
def test_the_published_curve_is_matched(data, placement, name):
    ours, theirs = (curve(data, name, 42, placement) for curve in (our_curve, their_curve))
    assert ours == pytest.approx(theirs, abs=0.01)


@pytest.mark.parametrize("seed", range(43, 52))
def test_fgd_is_matched_at_the_other_seeds(data, seed):
    ours, theirs = (curve(data, "default", seed, "fgd") for curve in (our_curve, their_curve))
    assert ours == pytest.approx(theirs, abs=0.01)


@pytest.mark.parametrize("name", LISTS)
def test_lookahead_allocates_more_than_fgd(data, name):
    ours, theirs = our_curve(data, name, 42, "gpu_lookahead"), their_curve(data, name, 42, "fgd")
    assert ours[130] > theirs[130] + 0.3
    assert ours[100] > theirs[100]
