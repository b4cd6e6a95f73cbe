"""How events become call paths."""

import pytest

import tracetune
from tests.support.sketch import sketch, table
from tracetune.traces.building.merge import NoEvents


def test_recursion_counts_once_in_inclusive_time():
    trace = sketch("0:+f 1:+f 2:+g 5:-g 6:-f 10:-f")
    assert table(trace) == {"f": 5, "f/f": 2, "f/f/g": 3}
    assert table(trace, "inclusive_time", "region") == {"f": 10, "g": 3}
    assert table(trace, "mean_duration", "region") == {"f": 7.5, "g": 3}


def test_a_missing_leave_is_supplied_and_a_stray_one_dropped():
    trace = sketch("0:+main 1:+lost 3:-stray 4:-main 5:+open 9:.")
    assert table(trace) == {"main": 1, "main/lost": 3, "open": 4}
    assert trace.header.repairs == 3
    assert trace.header.warnings == (
        "Repaired unbalanced call stacks: closed 2 regions that had no leave and dropped 1 leave that had no enter",
    )


def test_time_never_runs_backwards():
    trace = sketch("0:+a 5:+b 3:-b 9:-a")
    assert table(trace) == {"a": 9, "a/b": 0}
    assert "1 event went back in time" in trace.header.warnings[0]


def test_outside_regions_a_master_is_useful_and_a_worker_idle():
    trace = sketch(["0:. 2:+MPI_Init 4:-MPI_Init 10:.", "0:+work 1:-work 9:+work 10:-work"])
    assert table(trace, "useful_time", "location") == {(0, 0): 8, (0, 1): 2}
    assert table(trace, outside=True) == {"[outside any region]": 8, "MPI_Init": 2, "work": 2}


@pytest.mark.parametrize("groups", [1, 2])
def test_a_worker_inherits_the_path_of_each_fork(groups):
    def parallel(at):
        return f"{at}:team=0 {at + 1}:+par {at + 3}:-par {at + 4}:endteam"

    master = f"0:+main 0:+f 1:fork {parallel(2)} 7:join 8:-f 10:+g 11:fork {parallel(12)} 17:join 18:-g 20:-main"
    trace = sketch([master, f"{parallel(2)} {parallel(12)}"], groups=groups)
    times = table(trace, by="callpath,location")
    assert {path: time for (path, _, thread), time in times.items() if thread == 1 and time} == {
        "main/f/par": 2,
        "main/g/par": 2,
    }
    assert times["main/f/[fork/join]", 0, 0] == 4
    assert table(trace, "visits") == {
        "main": 1,
        "main/f": 1,
        "main/f/par": 2,
        "main/f/[fork/join]": 0,
        "main/g": 1,
        "main/g/par": 2,
        "main/g/[fork/join]": 0,
    }
    assert table(trace, "mean_duration")["main/f"] == 8


@pytest.mark.parametrize("groups", [1, 3])
def test_nested_teams_inherit_through_a_worker(groups):
    trace = sketch(
        [
            "0:+main 0:fork 0:team=0 0:+outer 9:-outer 9:endteam 9:join 9:-main",
            "3:team=1 3:+inner 5:-inner 5:endteam",
            "1:team=0 1:+outer 2:+f 2:fork 2:team=1 2:+inner 6:-inner 6:endteam 6:join 7:-f 8:-outer 8:endteam",
        ],
        groups=groups,
    )
    times = table(trace, by="callpath,location")
    assert (times["main/outer/f/inner", 0, 1], times["main/outer/f/inner", 0, 2]) == (2, 4)


def test_each_task_has_its_own_stack():
    trace = sketch(
        "0:+main 1:+barrier 2:task=7 2:+t 3:+wait 4:task=8 4:+t 6:-t "
        "7:task=7 8:-wait 9:-t 12:task=-1 13:-barrier 14:-main"
    )
    assert table(trace) == {"TASKS": 0, "TASKS/t": 4, "TASKS/t/wait": 2, "main": 2, "main/barrier": 6}
    assert table(trace, "visits")["TASKS/t"] == 2
    assert trace.header.repairs == 0
    assert tracetune.instances(trace, callpath="main/barrier").value.tolist() == [4, 1, 1]
    assert tracetune.instances(trace, "inclusive_time", "TASKS").callpath.unique().tolist() == ["TASKS/t"]


def test_a_buffer_flush_is_overhead_inside_the_call_that_it_delayed():
    trace = sketch("0:+main 2:flush=5 2:+f 8:-f 10:-main")
    assert table(trace) == {"main": 4, "main/f": 3, "main/f/[buffer flush]": 3}
    assert tracetune.metrics(trace).parallel_efficiency[0] == 0.7
    assert "flushed its buffer" in trace.header.warnings[0]


def test_a_region_of_the_program_may_be_called_tasks():
    assert table(sketch("0:+TASKS 1:+f 2:-f 4:-TASKS")) == {"TASKS": 3, "TASKS/f": 1}


def test_ids_do_not_depend_on_the_grouping():
    lines = ["0:+z 1:+y 2:-y 3:-z", "0:+a 1:-a 2:+z 3:+b 4:-b 5:-z", "0:+m 1:-m"]
    one = sketch(*lines)
    three = sketch(*lines, groups=3)
    assert one.rows.path.tolist() == three.rows.path.tolist()
    assert [one.path_name(path) for path in range(1, len(one.paths))] == ["a", "m", "z", "b", "y"]


def test_balance_within_a_process_counts_only_its_threads():
    trace = sketch(["0:+f 4:-f", "0:+f 2:-f"], "0:+f 8:-f")
    assert table(trace, "balance", "process") == {0: 0.75, 1: 1}
    assert table(trace, "balance", "region") == {"f": 14 / 24}


def test_a_star_asks_for_a_region_wherever_it_is_called():
    trace = sketch("0:+f 1:-f 1:+g 1:+f 9:-f 9:-g")
    assert [tracetune.instances(trace, callpath=text).value.tolist() for text in ("f", "*/f")] == [[1], [8, 1]]


def test_deep_recursion():
    depth = 3000
    trace = sketch(" ".join([f"{time}:+f" for time in range(depth)] + [f"{depth + time}:-f" for time in range(depth)]))
    assert table(trace, "inclusive_time", "region") == {"f": 2 * depth - 1}
    assert tracetune.instances(trace, "inclusive_time", top=2).value.tolist() == [2 * depth - 1, 2 * depth - 3]


def test_a_run_without_length_has_no_efficiency():
    row = tracetune.metrics(sketch("5:+f 5:-f")).iloc[0]
    assert row.unavailable["parallel_efficiency"] == "the run has no length"


def test_no_events():
    with pytest.raises(NoEvents):
        sketch("")
