"""Each format, written and read back."""

import subprocess
from functools import cache

import numpy as np
import pandas as pd
import pytest

import tracetune
from tests.support.archives import converted
from tests.support.naive import random_run
from tests.support.needs import need
from tests.support.sketch import sketch, table
from tracetune import FileError
from tracetune.analyses.catalogue.metrics import metrics_of

opened = cache(converted)
FACTORS = ["parallel_efficiency", "load_balance", "communication_efficiency", "ipc"]


def written(trace, target, **options):
    tracetune.convert(trace, target, **options)
    return tracetune.open_trace(target) if target.suffix == ".h5" else converted(target)


def every_value(trace, keys):
    return tracetune.profile(trace, keys, "callpath,location", outside=True)


def messages(trace, exact_times=True):
    sends = trace.sends.take(trace.sends.receive >= 0)
    receives = trace.receives.take(sends.receive)
    columns = [sends.location, receives.location, sends.tag, sends.bytes]
    names = [[trace.path_name(path) for path in trace.rows.path[rows]] for rows in (sends.row, receives.row)]
    times = [sends.time, receives.time, trace.rows.time[receives.post_row]] if exact_times else []
    return sorted(zip(*(each.tolist() for each in (*columns, *times)), *names, strict=True))


def assert_valid_otf2(anchor):
    need("otf2-print")
    result = subprocess.run(["otf2-print", "-A", "-Werror", anchor], capture_output=True, check=False)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.one_in(3)
def test_otf2_keeps_every_profile_value_and_message(archive, tmp_path):
    original = opened(archive)
    copy = written(written(original, tmp_path / "run.h5"), tmp_path / "out" / "traces.otf2")
    keys = [key for key, metric in metrics_of(original).items() if not metric.unavailable]
    if "eztrace" in archive.parts:  # OTF2 has no word for its "Working", which is useful only on a master
        keys = ["time", "visits", "mpi_time", "bytes_sent", "bytes_received"]
    pd.testing.assert_frame_equal(every_value(copy, keys), every_value(original, keys), rtol=1e-9)
    assert messages(copy) == messages(original)
    for column in ("time", "end_time", "operation", "root", "bytes_sent"):
        assert np.array_equal(getattr(copy.collectives, column), getattr(original.collectives, column))
    assert (copy.duration, len(copy.sends), len(copy.locks)) == (
        original.duration,
        len(original.sends),
        len(original.locks),
    )
    assert copy.header.repairs == 0
    assert_valid_otf2(tmp_path / "out" / "traces.otf2")


@pytest.mark.parametrize("ending", [".prv", ".prv.gz", ".json", ".json.gz"])
@pytest.mark.parametrize(
    "name",
    [
        "scorep/halo",
        "scorep/hybrid",
        "scorep/subcomm",
        "public/otf2/epoch-4-counters",
        "public/otf2/casita-cuda-simple",
    ],
)
@pytest.mark.one_in(3)
def test_text_formats_keep_what_they_can_hold(corpus, tmp_path, name, ending):
    original = opened(corpus / name)
    copy = written(original, tmp_path / f"run{ending}")
    for metric in ("time", "visits", "mpi_time", "useful_time"):
        expected, actual = table(original, metric, "region,location"), table(copy, metric, "region,location")
        for key, value in expected.items():
            if metric != "visits" or "omp parallel" in key[0] or not len(original.teams):
                assert actual.get(key, 0) == pytest.approx(value, abs=1e-6), (metric, key)
    factors = [tracetune.metrics(each, window="whole")[FACTORS] for each in (copy, original)]
    pd.testing.assert_frame_equal(*(each.drop(columns="ipc") for each in factors), rtol=1e-6)
    pd.testing.assert_frame_equal(*factors, rtol=1e-3)  # two readings at one time become one
    assert messages(copy, exact_times=False) == messages(original, exact_times=False)
    assert copy.header.warnings == original.header.warnings
    if ".prv" in ending and len(original.collectives):
        for column in ("operation", "root", "bytes_sent", "bytes_received"):
            assert np.array_equal(getattr(copy.collectives, column), getattr(original.collectives, column))


@pytest.mark.parametrize(
    "name", ["paraver/pypop-epoch-2", "paraver/profet-lulesh-4+4", "chrome/pytorch-alexnet", "chrome/clang19"]
)
@pytest.mark.parametrize("ending", [".otf2", ".prv", ".json"])
def test_any_format_becomes_any_other(corpus, tmp_path, name, ending):
    original = opened(corpus / "public" / name)
    copy = written(original, tmp_path / f"run{ending}")
    actual = table(copy, "time", "region")
    assert {name: actual[name] for name in table(original, "time", "region")} == pytest.approx(
        table(original, "time", "region")
    )
    assert np.count_nonzero(copy.sends.receive >= 0) == len(original.sends)
    assert tracetune.metrics(copy).parallel_efficiency[0] == pytest.approx(
        tracetune.metrics(original).parallel_efficiency[0], rel=1e-3
    )
    if ending == ".otf2":
        assert_valid_otf2(tmp_path / "run.otf2")


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("ending", [".h5", ".otf2", ".json"])
@pytest.mark.one_in(4)
def test_a_cut_has_the_profile_of_its_window(tmp_path, seed, ending):
    trace = random_run(seed).trace
    scope = {"window": (trace.duration // 3, trace.duration - trace.duration // 4), "locations": [0]}
    if not table(trace, outside=True, **scope):
        with pytest.raises(FileError, match="has no events in that window"):
            tracetune.convert(trace, tmp_path / f"part{ending}", **scope)
        return
    part = written(trace, tmp_path / f"part{ending}", **scope)
    for metric in ["time", "mpi_time", *["visits"] * (ending == ".h5")]:
        expected = {path: value for path, value in table(trace, metric, **scope).items() if value}
        assert {path: value for path, value in table(part, metric).items() if value} == pytest.approx(expected)


def test_a_cut_keeps_counters_and_whole_messages(corpus, tmp_path):
    trace, scope = opened(corpus / "public/paraver/pypop-epoch-4"), {"window": "1:2.5", "locations": "1-2"}
    part = written(trace, tmp_path / "part.otf2", **scope)
    assert table(part, "PAPI_TOT_INS", "region") == pytest.approx(table(trace, "PAPI_TOT_INS", "region", **scope))
    assert (part.processes.name, part.header.warnings, part.seconds(part.duration)) == (["Rank 1", "Rank 2"], (), 1.5)
    inside = [each for each in messages(trace) if {*each[:2]} <= {1, 2} and 1e9 <= each[4] <= each[5] < 2.5e9]
    assert len(part.sends) == len(inside)
    assert_valid_otf2(tmp_path / "part.otf2")


def test_a_cut_drops_the_collectives_whose_root_it_leaves_out(corpus, tmp_path):
    trace = opened(corpus / "scorep/subcomm")
    calls = trace.collectives.take((trace.collectives.location == 1) | (trace.collectives.location == 2))
    part = written(trace, tmp_path / "part.h5", locations="1-2")
    assert 0 < (part.collectives.root < 0).sum() == (calls.root < 0).sum()
    assert len(part.collectives) < len(calls)


def test_a_compressed_store_is_smaller_and_is_mapped_from_the_cache(corpus, tmp_path):
    trace = opened(corpus / "public/paraver/pypop-epoch-4")
    plain, packed = written(trace, tmp_path / "plain.h5"), written(trace, tmp_path / "packed.h5", compress=True)
    assert (tmp_path / "packed.h5").stat().st_size < plain.store.stat().st_size / 2
    assert packed.store.parent != tmp_path and not packed.rows.time.flags.owndata
    pd.testing.assert_frame_equal(every_value(packed, "time,ipc"), every_value(plain, "time,ipc"))


@pytest.mark.parametrize("ending", [".otf2", ".prv", ".json"])
def test_odd_names_survive(tmp_path, ending):
    trace = sketch('0:+größe~"a"\\b 1:+a:b;c 2:-a:b;c 3:-größe~"a"\\b')
    assert table(written(trace, tmp_path / f"ein Lauf ä{ending}")) == table(trace)


def test_nothing_of_the_users_is_overwritten_by_mistake(tmp_path, jacobi):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "thesis.tex").touch()
    with pytest.raises(FileError, match="run: is in the way"):
        tracetune.convert(jacobi[1], tmp_path / "run.otf2")
    tracetune.convert(jacobi[4], tmp_path / "again.otf2")
    assert len(written(jacobi[2], tmp_path / "again.otf2").locations) == 2
    with pytest.raises(FileError, match="this is the trace that is being read"):
        tracetune.convert(tmp_path / "again.otf2", tmp_path / "again.otf2", window="0:0.1")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["again", "again.def", "again.otf2", "run"]
