import pytest
from typer.testing import CliRunner

from gpuacs import InputError
from gpuacs.scenario.sources import as_scenario, shipped
from pipeline.cli import app
from pipeline.study.model import read_study
from pipeline.tuning.search import read_search


def show(*name):
    return CliRunner().invoke(app, ["show", *name], catch_exceptions=False).stdout


def test_every_shipped_file_is_listed_and_means_the_same_when_saved_elsewhere(tmp_path):
    listed = show()
    for kind in ("scenario", "study"):
        for name in shipped(kind):
            assert f"\n  {name} " in listed
            (copy := tmp_path / f"{name}.yaml").write_text(show(f"{kind}/{name}"), "utf-8")
            if kind == "scenario":
                assert as_scenario(copy) == as_scenario(name)
            elif "\ntune:" in copy.read_text("utf-8"):
                assert read_search(copy, []).examples == read_search(name, []).examples
            else:
                assert read_study(copy, []) == read_study(name, [])


def test_a_name_that_both_kinds_have_is_the_studys_and_a_wrong_one_gets_a_suggestion():
    assert show("network-bound") == shipped("study")["network-bound"].read_text("utf-8")
    with pytest.raises(InputError, match=r"not a shipped scenario or study.*quickstart"):
        show("quikstart")
