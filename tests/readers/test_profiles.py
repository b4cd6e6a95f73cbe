"""Cube's profiles, folded stacks and perf's samples, against their owners' values."""

import json
import subprocess
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pycubexr import CubexParser

import tracetune
from tests.support.answers import nonzero, opened, total
from tests.support.archives import converted
from tests.support.corpus import DATA, of_other_tools
from tests.support.exports import round_trip
from tests.support.needs import need
from tests.support.recording import build
from tests.support.sketch import table

WAITS = DATA / "waits"


@pytest.mark.parametrize("name", ["nonblocking", "pthreads"])
@pytest.mark.parametrize("file", ["profile.cubex", "scout.cubex"])
def test_time_and_visits_by_call_path_and_location(name, file):
    answers = json.loads((WAITS / name / "cubex.json").read_text())[file]
    for key in ("time", "visits"):
        actual = table(opened(WAITS / name / file), key, "callpath,location", outside=True)
        for path, values in answers["by_callpath"][key].items():
            path = path.replace("<program>", "[outside any region]")
            row = [actual.get((path, place["rank"], place["thread"]), 0) for place in answers["locations"]]
            assert row == pytest.approx(values, abs=1e-11), path


@pytest.mark.parametrize("name", ["blast-p64", "call_tree_test"])
def test_every_metric_has_the_values_that_cube_prints(name):
    folder = of_other_tools(f"cubex/{name}")
    expected = pd.read_csv(folder / "excl.csv", skipinitialspace=True)
    for key in expected.columns[2:]:
        actual = tracetune.profile(opened(folder), key, "callpath,location", outside=True)[key].dropna()
        assert sorted(actual[actual != 0]) == pytest.approx(sorted(expected[key][expected[key] != 0]), rel=1e-5), key


def test_wrong_checksums_of_the_tar_file_do_no_harm():
    assert tracetune.info(opened(of_other_tools("cubex/bt-mz-wrong-tar-checksum.cubex"))).threads[0] == 8


def test_a_report_of_scalasca_gives_its_waits_under_our_names_too():
    report = opened(WAITS / "nonblocking/scout.cubex")
    of_trace = nonzero(opened(WAITS / "nonblocking"), "wait_at_barrier")
    assert (
        nonzero(report, "wait_at_barrier") == nonzero(report, "mpi_barrier_wait") == pytest.approx(of_trace, abs=1e-6)
    )
    assert total(report, "mpi_wait") > total(report, "wait_at_barrier")
    assert "imbalance" in list(tracetune.findings(report).kind)


def test_a_profile_gives_what_sums_can_and_says_why_not_the_rest(tmp_path):
    profile, trace = opened(WAITS / "nonblocking/profile.cubex"), opened(WAITS / "nonblocking")
    factors = tracetune.metrics(profile, trace, window="whole")
    assert factors.load_balance[0] == pytest.approx(factors.load_balance[1], abs=0.01)
    assert "no time axis" in factors.unavailable[0]["transfer_efficiency"]
    assert "no time axis" in tracetune.profile(profile, "late_sender").attrs["unavailable"]["late_sender"]
    changes = tracetune.compare(profile, trace)
    assert np.abs(changes.a - changes.b).max() < 1e-3
    for refused in (
        lambda: tracetune.instances(profile),
        lambda: tracetune.causes(profile),
        lambda: tracetune.profile(profile, window="0:1ms"),
        lambda: tracetune.convert(profile, tmp_path / "copy.otf2"),
    ):
        with pytest.raises(tracetune.FileError, match="no time axis"):
            refused()


@pytest.mark.parametrize("source", ["nonblocking", "nonblocking/scout.cubex", "pthreads/profile.cubex"])
def test_a_written_cube_profile_is_read_by_us_and_by_pycubexr(source, tmp_path):
    trace = opened(WAITS / source)
    copy = round_trip(trace, tmp_path / "copy.cubex")
    for key in ("time", "mpi_time", "visits"):
        assert nonzero(copy, key, "callpath,location") == pytest.approx(
            nonzero(trace, key, "callpath,location"), abs=1e-11
        )
    with CubexParser(tmp_path / "copy.cubex") as cube:
        times = cube.get_metric_values(cube.get_metric_by_name("time"))
        work = [node for node in cube.all_cnodes() if node.region.name == "work"]
        assert sum(map(times.value, work)) == pytest.approx(table(trace, "time", "region")["work"])


def test_written_folded_stacks_keep_the_time_of_each_call_path(tmp_path):
    trace = opened(WAITS / "pthreads")
    copy = round_trip(trace, tmp_path / "copy.folded")
    expected = nonzero(trace, "time")
    assert {path: table(copy).get(path, 0) for path in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["perf-cycles-instructions-01", "perf-dd-stacks-01", "perf-iperf-stacks-pidtid-01"])
def test_perf_script_and_folded_stacks_have_the_owners_shares(name):
    folded = of_other_tools(f"perf/{name}.folded")
    counts = {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in folded.read_text().splitlines())}
    assert nonzero(opened(folded), "samples") == {stack.replace(";", "/"): count for stack, count in counts.items()}

    # The owner's stacks begin with the command, and mark the kernel's frames.
    shares = Counter()
    for stack, count in counts.items():
        shares["/".join(stack.replace("_[k]", "").split(";")[1:])] += count / sum(counts.values())
    times = nonzero(opened(folded.with_suffix(".txt")), "time")
    assert {path: time / sum(times.values()) for path, time in times.items()} == pytest.approx(shares, abs=1e-6)


def test_perf_data_is_read_through_perf(tmp_path):
    source = """#include <time.h>
    __attribute__((noinline)) void spin(void) { for (volatile int i = 0; i < 1000000; i++) {} }
    int main(void) { while (clock() < 0.3 * CLOCKS_PER_SEC) spin(); }"""
    program = build(tmp_path, "gcc", source, "-O0", exact=False)
    command = [need("perf"), "record", "-e", "cpu-clock:u", "-g", "-N", "-o", tmp_path / "perf.data", program]
    if subprocess.run(command, capture_output=True, check=False).returncode != 0:
        pytest.skip("the kernel does not allow perf to sample")
    times = nonzero(converted(tmp_path / "perf.data"), "time")
    hottest = max(times, key=times.get)
    assert hottest.endswith("main/spin")
    assert times[hottest] > 0.8 * sum(times.values())
