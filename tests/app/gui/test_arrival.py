"""What the window says while a trace converts."""

import pytest

import tracetune
from tests.support.archives import converted, copy_of_demo
from tracetune.app.gui.forecast import ANALYSING, Forecast
from tracetune.basics.progress import Preview
from tracetune.traces.building import builder, preview
from tracetune.traces.codes import Activity


def test_the_bar_never_goes_back_and_the_time_left_follows_the_pace():
    now = [0.0]
    forecast = Forecast(lambda: now[0])
    forecast.note("Reading", 0.0)
    forecast.note("Reading events", 0.01)
    assert forecast.time_left() == ""
    now[0] = 20.0
    forecast.note("Reading events", 0.5)
    assert forecast.time_left() == "about 60 s left"
    done = [forecast.done]
    for step in ("Reading events", "Writing the store", "Summarising", ANALYSING):
        for fraction in (0.0, 1.0):
            forecast.note(step, fraction)
            done.append(forecast.done)
    assert done == sorted(done)
    assert done[-1] == 1.0


def test_an_export_has_the_whole_bar():
    forecast = Forecast()
    forecast.note("Writing", 0.75)
    assert forecast.done == 0.75


def test_a_preview_of_all_events_is_the_profile(jacobi, monkeypatch):
    groups = []
    monkeypatch.setattr(builder, "GROUPS_AT_WORK", groups)
    monkeypatch.setattr(preview, "GROUPS_AT_WORK", groups)
    monkeypatch.setattr(builder.WATCHED, "is_set", lambda: True)
    converted(jacobi[4].source)
    known = preview.preview()
    seconds = tracetune.profile(jacobi[4], "time", "region").set_index("region")["time"]
    name, _, share = known.regions[0]
    assert known.facts["Processes"] == "4"
    assert name == seconds.idxmax()
    assert share == pytest.approx(seconds.max() / seconds.sum(), rel=0.02)


def test_the_page_shows_what_the_converting_process_reports(window):
    window.loader.previewed.emit(Preview({"Format": "<b>OTF2"}, [("MPI_Recv", Activity.MPI, 0.6)]))
    arrival = window.welcome.arrival
    assert arrival.facts.text() == "Format: <b>OTF2"
    with_bars = arrival.regions.grab().toImage()
    arrival.begin("next")
    assert arrival.regions.grab().toImage() != with_bars


def test_a_folder_of_runs_opens_them_all_in_order(window, tmp_path):
    for ranks in (2, 1):
        copy_of_demo(tmp_path, ranks)
    window.opener.open_paths([tmp_path])
    window.settle()
    assert [trace.name for trace in window.workspace.runs.traces] == ["jacobi_1", "jacobi_2"]
