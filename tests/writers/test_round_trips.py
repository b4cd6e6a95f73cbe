"""Each format, written and read back."""

import numpy as np
import pandas as pd
import pytest

import tracetune
from tests.support.exports import assert_valid_otf2, matched_messages, opened, round_trip
from tests.support.sketch import sketch, table
from tracetune.analyses.catalogue.metrics import metrics_of

EFFICIENCIES = ["parallel_efficiency", "load_balance", "communication_efficiency"]
MESSAGE_TIMES = ["sent", "received", "posted"]


def assert_same_profile(copy, original, metrics, **tolerance):
    actual = tracetune.profile(copy, metrics, "callpath,location", outside=True)
    expected = tracetune.profile(original, metrics, "callpath,location", outside=True)
    pd.testing.assert_frame_equal(actual, expected, **tolerance)


def assert_same_collectives(copy, original, columns):
    for column in columns:
        assert np.array_equal(getattr(copy.collectives, column), getattr(original.collectives, column)), column


@pytest.mark.one_in(3)
def test_otf2_keeps_every_profile_value_and_message(archive, tmp_path):
    original = opened(archive)
    anchor = tmp_path / "out" / "traces.otf2"
    copy = round_trip(round_trip(original, tmp_path / "run.h5"), anchor)

    if "eztrace" in archive.parts:  # OTF2 has no word for its "Working", which is useful only on a master
        metrics = ["time", "visits", "mpi_time", "bytes_sent", "bytes_received"]
    else:
        metrics = [key for key, metric in metrics_of(original).items() if not metric.unavailable]
    assert_same_profile(copy, original, metrics, rtol=1e-9)
    pd.testing.assert_frame_equal(matched_messages(copy), matched_messages(original), check_exact=True)
    assert_same_collectives(copy, original, ["time", "end_time", "operation", "root", "bytes_sent"])
    assert copy.duration == original.duration
    assert len(copy.sends) == len(original.sends)
    assert len(copy.locks) == len(original.locks)
    assert copy.header.repairs == 0
    assert_valid_otf2(anchor)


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
    copy = round_trip(original, tmp_path / f"run{ending}")

    for metric in ("time", "visits", "mpi_time", "useful_time"):
        actual = table(copy, metric, "region,location")
        for key, expected in table(original, metric, "region,location").items():
            region = key[0]
            if metric == "visits" and len(original.teams) and "omp parallel" not in region:
                continue  # with one plain stack a thread, forks and resumed tasks become visits
            assert actual.get(key, 0) == pytest.approx(expected, abs=1e-6), (metric, key)

    actual_factors = tracetune.metrics(copy, window="whole")
    expected_factors = tracetune.metrics(original, window="whole")
    pd.testing.assert_frame_equal(actual_factors[EFFICIENCIES], expected_factors[EFFICIENCIES], rtol=1e-6)
    # Two counter readings in one nanosecond become one.
    pd.testing.assert_frame_equal(actual_factors[["ipc"]], expected_factors[["ipc"]], rtol=1e-3)

    actual_messages = matched_messages(copy).drop(columns=MESSAGE_TIMES)
    expected_messages = matched_messages(original).drop(columns=MESSAGE_TIMES)
    pd.testing.assert_frame_equal(actual_messages, expected_messages, check_exact=True)
    assert copy.header.warnings == original.header.warnings
    if ".prv" in ending and len(original.collectives):
        assert_same_collectives(copy, original, ["operation", "root", "bytes_sent", "bytes_received"])


@pytest.mark.parametrize(
    "name", ["paraver/pypop-epoch-2", "paraver/profet-lulesh-4+4", "chrome/pytorch-alexnet", "chrome/clang19"]
)
@pytest.mark.parametrize("ending", [".otf2", ".prv", ".json"])
def test_any_format_becomes_any_other(corpus, tmp_path, name, ending):
    original = opened(corpus / "public" / name)
    copy = round_trip(original, tmp_path / f"run{ending}")

    expected_times = table(original, "time", "region")
    actual_times = table(copy, "time", "region")
    assert {region: actual_times[region] for region in expected_times} == pytest.approx(expected_times)
    assert np.count_nonzero(copy.sends.receive >= 0) == len(original.sends)
    expected_efficiency = tracetune.metrics(original).parallel_efficiency[0]
    assert tracetune.metrics(copy).parallel_efficiency[0] == pytest.approx(expected_efficiency, rel=1e-3)
    if ending == ".otf2":
        assert_valid_otf2(tmp_path / "run.otf2")


def test_a_compressed_store_is_smaller_and_is_mapped_from_the_cache(corpus, tmp_path):
    trace = opened(corpus / "public/paraver/pypop-epoch-4")
    plain = round_trip(trace, tmp_path / "plain.h5")
    packed = round_trip(trace, tmp_path / "packed.h5", compress=True)
    assert (tmp_path / "packed.h5").stat().st_size < plain.store.stat().st_size / 2
    assert packed.store.parent != tmp_path
    assert not packed.rows.time.flags.owndata
    assert_same_profile(packed, plain, "time,ipc")


@pytest.mark.parametrize("ending", [".otf2", ".prv", ".json"])
def test_odd_names_survive(tmp_path, ending):
    trace = sketch('0:+größe~"a"\\b 1:+a:b;c 2:-a:b;c 3:-größe~"a"\\b')
    assert table(round_trip(trace, tmp_path / f"ein Lauf ä{ending}")) == table(trace)
