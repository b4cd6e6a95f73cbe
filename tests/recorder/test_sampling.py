"""Programs that are recorded as they are, with samples and counters."""

import platform

import pytest

import tracetune
from tests.support.recording import EXAMPLES, PROGRAMS, build, record, times_by_path, visits
from tests.support.sketch import table
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.charts.source import by_line
from tracetune.analyses.selection.selection import Scope
from tracetune.recorder.building import INCLUDE


def shares(trace):
    """Leaves out `main`. A busy system takes the core away at the readings of counters, which fall there."""
    times = {name: seconds for name, seconds in times_by_path(trace, by="region").items() if name != "main"}
    return {name: seconds / sum(times.values()) for name, seconds in times.items()}


def test_samples_agree_with_exact_calls(tmp_path):
    source = EXAMPLES / "spmv.c"
    flags = ("-O3", "-g", "-fomit-frame-pointer", "-lm")
    plain_program = build(tmp_path, "gcc", source, *flags, exact=False)
    exact_program = build(tmp_path, "gcc", source, *flags, exact=True)
    # A neighbour on the core changes the true shares from run to run, whereas a bias would show in every attempt.
    for _ in range(6):
        sampled = record(plain_program, "100000", "700", rate=1000)
        exact = record(exact_program, "100000", "700", rate=1000)
        gap = max(abs(shares(sampled)[name] - shares(exact)[name]) for name in ("multiply", "norm", "divide"))
        if gap < 0.05:
            break
    assert gap < 0.05
    assert "main/multiply" in times_by_path(sampled)
    assert tracetune.profile(sampled, "visits", "callpath").set_index("callpath").visits.isna()["main/multiply"]
    assert "estimates" in tracetune.profile(sampled, "time").attrs["caveats"]["time"]

    lines = by_line(Profile(sampled, Scope()), find_metric(sampled, "time"))
    _, hottest = lines.places[int(lines.values.argmax())]
    assert "m->first[row + 1]" in source.read_text().splitlines()[hottest - 1]


@pytest.mark.parametrize("perf_is_allowed", [True, False])
def test_sleeps_are_whole_and_counters_are_read(tmp_path, perf_is_allowed):
    launcher = []
    if not perf_is_allowed:
        # Under the name of a launcher, it is not recorded itself.
        launcher = [build(tmp_path, "gcc", PROGRAMS / "forbid_perf.c", exact=False).rename(tmp_path / "env")]
    trace = record(build(tmp_path, "gcc", PROGRAMS / "naps.c", exact=False), launcher=launcher, rate=1000)
    assert table(trace, "inclusive_time")["main/nap"] >= 0.29
    assert table(trace)["main/spin"] > 0.02

    runtime = trace.seconds(trace.duration)
    totals = tracetune.profile(trace, "cpu_time,context-switches,resident_memory", "location").iloc[0]
    assert 0.02 < totals.cpu_time < runtime - 0.29
    assert totals["context-switches"] >= 100
    assert totals.resident_memory > 1e5
    if not perf_is_allowed:
        assert any("perf_event_open is not permitted" in warning for warning in trace.header.warnings)
    elif "task-clock" in trace.counters.name:
        # Unlike the CPU time, it includes what a hypervisor takes away.
        assert totals.cpu_time / 2 < table(trace, "task-clock", "location")[0, 0] < runtime - 0.2


def test_marked_regions_in_a_sampled_program(tmp_path):
    trace = record(build(tmp_path, "gcc", PROGRAMS / "marked.c", f"-I{INCLUDE}", "-ldl", exact=False))
    assert visits(trace) == {"main/hot": 1}
    assert shares(trace)["spin"] > 0.5
    assert "main/hot/spin" in table(trace)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 assembly")
def test_a_wrong_unwind_table_does_not_crash_the_program(tmp_path):
    trace = record(build(tmp_path, "gcc", PROGRAMS / "wrong_table.c", exact=False), rate=1000)
    times = table(trace, "time", "region")
    assert max(times, key=times.get) == "liar"


def test_a_program_with_its_own_signals_small_stacks_and_pipes(tmp_path):
    times = table(record(build(tmp_path, "gcc", PROGRAMS / "fussy.c", "-pthread", exact=False), rate=1000))
    assert times["small/spin"] > 0
    assert times["main/await_input/read (waiting)"] > 0.1


def test_work_that_always_falls_between_the_kernels_ticks(tmp_path):
    trace = record(build(tmp_path, "gcc", PROGRAMS / "between_ticks.c", exact=False))
    if "task-clock" not in trace.counters.name:
        pytest.skip("perf_event_open is not permitted")
    cpu = times_by_path(trace, "cpu_time")
    assert sum(seconds for path, seconds in cpu.items() if path.startswith("main/work")) > sum(cpu.values()) / 4
