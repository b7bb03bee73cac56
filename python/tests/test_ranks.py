"""Two processes on gloo."""

import pytest
import torch

from normscope.recorder import RECORD, Recorder
from support import assert_close, fashion, readings_of, script


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    processes = [script("two_ranks.py", rank, folder) for rank in range(2)]
    try:
        assert [process.wait(200) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return folder


@pytest.fixture(scope="module")
def ranks(folder):
    return [torch.load(folder / f"{rank}.pt", weights_only=False) for rank in range(2)]


@pytest.mark.parametrize("run", ["watched", "paced", "failing"])
def test_training_is_unchanged_on_each_rank(ranks, run):
    assert [results[run]["state"] == results["unwatched"]["state"] for results in ranks] == [True, True]


def test_the_statistics_are_those_of_one_process_with_all_the_images(ranks, tmp_path):
    expected = readings_of(ranks[0]["watched"]["model"], fashion("test", 40), tmp_path)
    for results in ranks:
        assert results["watched"]["warned"] == []
        readings = results["watched"]["readings"][-1]
        assert_close({name: readings[name] for name in expected}, expected)


def test_one_record_counts_both_ranks_images(folder):
    for run in ("watched", "paced"):
        assert [path.name for path in (folder / run).iterdir()] == [RECORD]
        with Recorder(folder / run) as recorder:
            assert (recorder.step, recorder.images) == (6, 96)


def test_the_ranks_agree_when_to_probe(ranks):
    assert ranks[0]["paced"]["readings"] == ranks[1]["paced"]["readings"]
    assert ranks[0]["paced"]["readings"][0]


def test_a_failure_on_one_rank_warns_on_both_and_the_next_probe_works(ranks):
    for results in ranks:
        [warning] = results["failing"]["warned"]
        assert "only here" in warning
        assert [bool(readings) for readings in results["failing"]["readings"]] == [False] * 5 + [True]
