"""The benchmarks that work the window still run. Their figures are not judged here."""

import tempfile
from functools import partial

from benchmarks import frames, responsiveness, scale
from benchmarks.generate import generate
from tracetune.app.demo_runs import DEMO_RUNS


def test_frames_and_tables_are_measured(qapp, monkeypatch):
    monkeypatch.setattr(frames, "ROUNDS", 1)
    monkeypatch.setattr(frames, "generate", partial(frames.generate, steps=20))
    figures = list(frames.run(DEMO_RUNS[1]))
    assert len(figures) == 7
    assert all(figure.value > 0 for figure in figures)


def test_the_actions_on_a_large_trace_are_measured(qapp, monkeypatch, tmp_path):
    monkeypatch.setattr(scale, "ROUNDS", 1)
    monkeypatch.setattr(scale, "first_seconds", lambda *arguments: scale.seconds([*scale.TRACETUNE, *arguments]))
    monkeypatch.setattr(responsiveness, "cache_folder", lambda name: tempfile.mkdtemp(dir=tmp_path))  # others use ours
    wide, narrow = (generate(tmp_path / str(ranks), ranks, 16 // ranks, counters=True) for ranks in (8, 2))
    figures = list(scale.many_ranks(wide, narrow))
    assert len(figures) == 11
    assert all(figure.value > 0 for figure in figures)
    assert scale.leak(DEMO_RUNS[0], openings=11).value > 0
