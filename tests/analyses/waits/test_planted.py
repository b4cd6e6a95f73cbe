"""The planted waits of tests/data/waits: in Score-P's traces, after an export, and in our own recordings."""

import json
import os
from collections import Counter

import pytest

import tracetune
from tests.support.answers import SCALASCA_WAITS, check_waits, nonzero, opened, total
from tests.support.corpus import DATA
from tests.support.exports import assert_valid_otf2, round_trip
from tests.support.needs import need
from tests.support.recording import build, mpirun, record
from tests.support.sketch import table

WAITS = DATA / "waits"
NAMES = sorted(file.parent.name for file in WAITS.glob("*/planted.json"))
MILLISECOND = 1e-3


def planted(name):
    answers = json.loads((WAITS / name / "planted.json").read_text())
    seconds = Counter()
    for wait in answers["waits"]:
        seconds[wait["kind"], wait["callpath"]] += wait["seconds"]
    return seconds, answers["controls"]


def found(trace, keys):
    return {(kind, path): table(trace, kind).get(path) for kind, path in keys}


@pytest.mark.parametrize("name", NAMES)
def test_every_planted_wait_is_found_and_the_controls_have_none(name):
    trace = opened(WAITS / name)
    expected, controls = planted(name)
    assert found(trace, expected) == pytest.approx(expected, abs=0.1 * MILLISECOND)
    for key in ("mpi_wait", "thread_wait", "io_wait"):
        in_controls = [seconds for path, seconds in nonzero(trace, key).items() if set(path.split("/")) & set(controls)]
        assert max(in_controls, default=0) < MILLISECOND
    assert total(trace, "mpi_unexamined") < 0.01 * total(trace, "time")


@pytest.mark.parametrize("name", ["rma_fence", "rma_pscw", "pthreads"])
def test_the_patterns_that_scalasca_has_agree_with_it(name):
    file = "scalasca.json" if name == "pthreads" else "scalasca-rma.json"
    keys = [key for key, names in SCALASCA_WAITS.items() if names[0].startswith(("mpi_rma", "pthread"))]
    check_waits(opened(WAITS / name), json.loads((WAITS / name / file).read_text()), keys)


@pytest.mark.parametrize("name", NAMES)
def test_the_first_finding_names_the_code_that_was_late(name):
    first = tracetune.findings(opened(WAITS / name)).iloc[0]
    assert first.callpath.endswith("/work")
    assert first.callpath.split("/")[-2] not in planted(name)[1]


@pytest.mark.parametrize(
    ("name", "key"),
    [("rma_fence", "wait_at_fence"), ("file_io", "wait_at_collective_io"), ("pthreads", "mutex_contention")],
)
def test_a_wait_leads_to_its_cause_and_has_a_delay_cost(name, key):
    trace = opened(WAITS / name)
    assert tracetune.causes(trace, key).callpath.iloc[-1].endswith("/work")
    costs = nonzero(trace, "delay_cost", "region")
    assert max(costs, key=costs.get) == "work"


@pytest.mark.parametrize("name", NAMES)
def test_an_export_to_otf2_keeps_the_waits(name, tmp_path):
    copy = round_trip(opened(WAITS / name), tmp_path / "copy.otf2")
    # The export has no grids, which name a rank's neighbours.
    expected = {key: seconds for key, seconds in planted(name)[0].items() if key[0] != "wait_for_neighbour"}
    assert found(copy, expected) == pytest.approx(expected, abs=0.1 * MILLISECOND)
    assert_valid_otf2(tmp_path / "copy.otf2")


@pytest.mark.parametrize("name", NAMES)
def test_our_own_recording_has_the_same_kinds_of_wait(name, tmp_path):
    """Another run has other times, so only the long waits are compared, and only roughly."""
    source = WAITS / "programs" / f"{name}.c"
    if name == "pthreads":
        trace = record(build(tmp_path, "gcc", source, "-g", "-pthread"))
    else:
        program = build(tmp_path, need("mpicc.openmpi"), source, "-g")
        os.mkfifo(tmp_path / "pipe")
        trace = record(program, launcher=mpirun("openmpi", 4))
    long_waits = {key: seconds for key, seconds in planted(name)[0].items() if seconds > 30 * MILLISECOND}
    assert long_waits
    for (kind, path), seconds in long_waits.items():
        function = path.split("/")[1]
        # The recorder itself tells a read that waits from one that transfers.
        metric = "blocked_time" if kind == "blocked_read" else kind
        in_function = [value for path, value in nonzero(trace, metric).items() if function in path.split("/")]
        assert sum(in_function) > seconds / 4, (kind, path)


def test_the_table_of_files_has_bytes_bandwidth_and_sizes():
    trace = opened(WAITS / "file_io")
    files = tracetune.files(trace)
    by_direction = files.groupby("direction")["bytes"].sum()
    assert by_direction["read"] == total(trace, "io_bytes_read") > 0
    assert by_direction["write"] == total(trace, "io_bytes_written") > 0
    assert (files.calls_under_4k + files.calls_under_1m + files.calls_from_1m == files.calls).all()
    assert list(files.bytes_per_s) == pytest.approx(list(files["bytes"] / files.time))
    assert 0 < files.time.sum() <= total(trace, "io_time")
