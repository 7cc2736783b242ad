import json

import pytest

from tests.golden.scenarios import MODELS, RECORDED, digest, results


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.__name__)
def test_every_recorded_schedule_is_unchanged(model):
    recorded = json.loads(RECORDED.read_text())[model.__name__]
    pairs = zip(map(digest, results(model)), recorded, strict=True)
    assert [seed for seed, (found, expected) in enumerate(pairs) if found != expected] == []
