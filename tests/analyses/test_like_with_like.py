"""Ranges carried from run to run, balance among locations of one role, and short names."""

import pytest

import tracetune
from tests.support.sketch import sketch
from tracetune.analyses.selection.carrying import carried
from tracetune.analyses.selection.selection import Window
from tracetune.basics.names import short_names, short_path_texts


def run_of(setup, step, steps, name):
    events = ["0:+main", "0:+setup", f"{setup}:-setup"]
    for start in range(setup, setup + steps * step, step):
        events += [f"{start}:+step", f"{start}:+solve", f"{start + step - 1}:-solve", f"{start + step}:-step"]
    return sketch(" ".join([*events, f"{setup + steps * step}:-main"]), name=name)


@pytest.mark.parametrize("steps", [6, 9])
def test_a_range_is_carried_to_the_same_iterations(steps):
    slow, fast = run_of(10, 20, 6, "slow"), run_of(70, 5, steps, "fast")
    window, note = carried(Window(30, 70), slow, fast)
    assert (window.start, window.end) == (75, 85)
    assert "the same calls" in note


def test_without_shared_calls_it_says_that_it_guesses():
    _, note = carried(Window(30, 70), run_of(10, 20, 6, "slow"), sketch("0:+other 50:-other"))
    assert "guess" in note


def test_compare_takes_the_same_iterations_unless_told_otherwise():
    slow, fast = run_of(10, 20, 6, "slow"), run_of(70, 5, 6, "fast")

    def changes(**options):
        table = tracetune.compare(slow, fast, window=(30, 70), **options)
        return dict(zip(table.callpath, table.change, strict=True))

    assert changes()["main/step/solve"] == 8 - 38
    assert not changes().get("main/setup")
    assert changes(same_seconds=True)["main/setup"] == 40


def test_the_ranks_of_a_training_run_are_balanced_in_a_step(corpus):
    calls = tracetune.profile(corpus / "public/chrome/pytorch-2ranks", "balance", by="callpath", inclusive=True)
    steps = calls[calls.callpath.str.fullmatch("ProfilerStep#[0-9]+")]
    assert len(steps) == 2
    assert steps.balance.min() > 0.97


def test_a_name_keeps_what_tells_it_from_another():
    names = ["void Grid<3>::fill(double, int) const", "at(int)", "at(long)", "sum<int>(int)", "sum<long>(long)"]
    assert list(short_names(names).values()) == ["Grid::fill", "at(int)", "at(long)", "sum<int>", "sum<long>"]


def test_a_long_call_path_keeps_its_last_steps():
    [short] = short_path_texts(["/".join(f"a_long_name_{level}(int)" for level in range(9))])
    assert short.startswith("…/")
    assert short.endswith("/a_long_name_7/a_long_name_8")
