"""The benchmarks that work the window still run. Their figures are not judged here."""

from functools import partial

from benchmarks import frames, scale
from tracetune.app.demo_runs import DEMO_RUNS


def test_frames_and_tables_are_measured(qapp, monkeypatch):
    monkeypatch.setattr(frames, "ROUNDS", 1)
    monkeypatch.setattr(frames, "generate", partial(frames.generate, steps=20))
    figures = list(frames.run(DEMO_RUNS[1]))
    assert len(figures) == 7
    assert all(figure.value > 0 for figure in figures)


def test_the_actions_on_a_large_trace_are_measured(qapp, monkeypatch):
    monkeypatch.setattr(scale, "ROUNDS", 1)
    actions = ("a frame", "a range", "a call path", "the matrix")
    _, *figures = scale.other_shape("two ranks", DEMO_RUNS[1], DEMO_RUNS[0], actions)
    assert [figure.name for figure in figures] == [f"{action}, two ranks / usual" for action in actions]
    assert scale.leak(DEMO_RUNS[0], openings=11).value > 0
