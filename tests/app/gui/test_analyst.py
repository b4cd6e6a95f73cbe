"""Three questions that an analyst asks of other people's traces, each from the first screen to a slide."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from tests.support import driving
from tests.support.driving import choose, click_row, row_labels, slide, value_of


def open_in(window, *paths):
    window.opener.open_paths(paths)
    window.settle()
    return driving.state(window).run.trace


def test_the_costliest_header_of_a_compilation(window, corpus, tmp_path, monkeypatch):
    open_in(window, corpus / "public/chrome/clang19")
    assert len(row_labels(window)) <= 3
    assert not any("Total" in line for line in driving.lines(window.calls))
    assert value_of(window.calls, "ExecuteCompiler") == "569 ms"

    click_row(window, window.calls, "Source")
    choose(window, window.calls.menu, "Name these calls by", "Their argument “detail”")
    name, _, first = next(driving.rows(window.calls))
    assert [name, first.siblingAtColumn(2).data(), first.siblingAtColumn(3).data()] == [
        "Source: sokol_time.h",
        "109 ms",
        "19.1%",
    ]
    assert len(window.workspace.runs) == 1

    texts = slide(window, window.calls, tmp_path / "headers.svg", monkeypatch, "The costliest headers")
    assert {"The costliest headers", "↓ Inclusive", "Source: sokol_time.h", "109 ms"} <= set(texts)
    assert "Top-down" not in texts


def test_why_a_training_step_is_slow(window, corpus, tmp_path, monkeypatch):
    trace = open_in(window, corpus / "public/chrome/pytorch-2ranks")
    assert len(trace.processes) == 2
    assert not any("PyTorch Profiler" in line for line in driving.lines(window.calls))
    assert driving.state(window).zoom.length < 0.45 * trace.duration
    groups = [label for label in row_labels(window) if label.startswith(("Rank", "GPU"))]
    assert [label[:6].strip() for label in groups] == ["Rank 0", "GPU 0", "Rank 1", "GPU 1"]

    window.settle(findings=True)
    findings = window.panes["findings"]
    first = findings.sheet().columns
    assert first["kind"][0] == "device_idle"
    assert 0.45 < first["gain_share"][0] < 0.6, "a share of the steps, not of the profiler's own span"
    QTest.mouseClick(findings.cards[0], Qt.MouseButton.LeftButton)
    window.settle()
    assert driving.state(window).selection.metric == "device_idle_time"
    scene = window.timeline.canvas.scene
    is_stream = ~trace.is_thread[scene.request.lanes.location[scene.request.visible]]
    assert scene.frame.lit[is_stream].all()

    texts = slide(window, window.timeline, tmp_path / "step.svg", monkeypatch)
    assert {"GPU 0", "GPU 1", "stream 7"} <= set(texts)


def test_the_phase_of_low_ipc(window, corpus, tmp_path, monkeypatch):
    trace = open_in(window, corpus / "public/paraver/pypop-epoch-4")
    driving.choose_view(window, "IPC")
    gradient = window.timeline.canvas.scene.gradient
    seconds = np.linspace(0, trace.seconds(trace.duration), gradient.values.shape[1])
    assert np.nanmedian(gradient.values[:, seconds < 0.4]) == pytest.approx(0.78, abs=0.05)
    assert np.nanmedian(gradient.values[:, seconds > 2]) == pytest.approx(1.9, abs=0.1)

    choose(window, window.timeline.menus.tracks, "Useful IPC")
    texts = slide(window, window.timeline, tmp_path / "ipc.svg", monkeypatch)
    assert texts.count("Useful IPC") == 2, "the track and the legend"

    driving.choose_view(window, "Overview")
    [curve] = window.timeline.canvas.scene.curves.values()
    assert np.nanmedian(curve.values) == pytest.approx(1.9, abs=0.1)


def test_runs_share_their_range_of_colours(window, corpus):
    open_in(window, corpus / "public/paraver/pypop-epoch-2", corpus / "public/paraver/pypop-epoch-4")
    driving.choose_view(window, "IPC")
    ranges = set()
    for run in window.workspace.runs:
        window.workspace.history.push(window.workspace.runs.state_in(run))
        window.settle()
        gradient = window.timeline.canvas.scene.gradient
        ranges.add((gradient.low, gradient.high))
    assert len(ranges) == 1

    choose(window, window.timeline.menus.colours, "Set the range")
    assert "low and a high" in driving.answer(window, "2:1")
    driving.answer(window, "1:2")
    gradient = window.timeline.canvas.scene.gradient
    assert (gradient.low, gradient.high) == (1, 2)
