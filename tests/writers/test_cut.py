"""Exporting a part of a trace."""

import pytest

import tracetune
from tests.support.exports import assert_valid_otf2, matched_messages, opened, round_trip
from tests.support.naive import random_run
from tests.support.sketch import table
from tracetune import FileError


def without_zeros(values):
    return {key: value for key, value in values.items() if value}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("ending", [".h5", ".otf2", ".json"])
@pytest.mark.one_in(4)
def test_a_cut_has_the_profile_of_its_window(tmp_path, seed, ending):
    trace = random_run(seed).trace
    scope = {"window": (trace.duration // 3, trace.duration - trace.duration // 4), "locations": [0]}
    target = tmp_path / f"part{ending}"
    if not table(trace, outside=True, **scope):
        with pytest.raises(FileError, match="has no events in that window"):
            tracetune.convert(trace, target, **scope)
        return

    part = round_trip(trace, target, **scope)
    metrics = ["time", "mpi_time"]
    if ending == ".h5":  # the other formats must enter the calls that are open at the window's start
        metrics.append("visits")
    for metric in metrics:
        assert without_zeros(table(part, metric)) == pytest.approx(without_zeros(table(trace, metric, **scope)))


def test_a_cut_keeps_counters_and_whole_messages(corpus, tmp_path):
    trace = opened(corpus / "public/paraver/pypop-epoch-4")
    scope = {"window": "1:2.5", "locations": "1-2"}
    part = round_trip(trace, tmp_path / "part.otf2", **scope)

    assert table(part, "PAPI_TOT_INS", "region") == pytest.approx(table(trace, "PAPI_TOT_INS", "region", **scope))
    assert part.processes.name == ["Rank 1", "Rank 2"]
    assert part.header.warnings == ()
    assert part.seconds(part.duration) == 1.5
    inside = "sender in (1, 2) and receiver in (1, 2) and 1e9 <= sent <= received < 2.5e9"
    assert len(part.sends) == len(matched_messages(trace).query(inside))
    assert_valid_otf2(tmp_path / "part.otf2")


def test_a_cut_drops_the_collectives_whose_root_it_leaves_out(corpus, tmp_path):
    trace = opened(corpus / "scorep/subcomm")
    calls = trace.collectives.take((trace.collectives.location == 1) | (trace.collectives.location == 2))
    part = round_trip(trace, tmp_path / "part.h5", locations="1-2")
    rootless_calls = (calls.root < 0).sum()
    assert rootless_calls > 0
    assert (part.collectives.root < 0).sum() == rootless_calls
    assert len(part.collectives) < len(calls)
