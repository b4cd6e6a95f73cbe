"""Blocked and descheduled time, service threads and inlined functions, as the window shows them."""

import json

import numpy as np
from PySide6.QtCore import QPointF

from tests.support.archives import converted
from tests.support.driving import click_row, point, show
from tests.support.sketch import build, call, sketch
from tracetune.analyses.trees.call_trees import BottomUp, TopDown
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import Op
from tracetune.views.timeline.hover import sections_under


def shown_at(window, share_of_run):
    scene = window.timeline.canvas.scene
    column = int(share_of_run * scene.request.columns)
    return scene.names[scene.frame.name[0, column]], bool(scene.frame.lit[0, column])


def test_selecting_descheduled_time_lights_where_it_lies(window):
    show(window, sketch("0:+main 0:clocks=0,0,0 40:clocks=40,0,0 60:clocks=45,15,0 100:clocks=85,15,0 100:-main"))
    click_row(window, window.panes["metrics"], "Descheduled")
    assert [shown_at(window, share) for share in (0.2, 0.5, 0.8)] == [
        ("main", False),
        ("Descheduled", True),
        ("main", False),
    ]
    (section,) = sections_under(window.timeline.canvas, QPointF(point(window, 50)))
    assert dict(section.facts)["Descheduled"].startswith("15")


def test_a_late_wake_up_does_not_light_the_whole_sleep(window):
    show(window, sketch("0:clocks=0,0,0" + call(0, 50, "work") + call(50, 100, "sleep") + "100:clocks=45,10,45"))
    click_row(window, window.panes["metrics"], "Descheduled")
    assert [shown_at(window, share) for share in (0.2, 0.8)] == [("Descheduled", True), ("sleep", False)]


def test_a_function_that_is_blocked_does_not_look_as_if_it_ran(window, tmp_path):
    event = {"ph": "X", "pid": 1, "tid": 1, "name": "fetch", "ts": 0, "dur": 1000, "tts": 0, "tdur": 300}
    (tmp_path / "t.json").write_text(json.dumps([event]))
    show(window, converted(tmp_path / "t.json"))
    assert [shown_at(window, share)[0] for share in (0.1, 0.6)] == ["fetch", "Blocked"]


def test_a_service_threads_label_says_that_it_is_not_counted(window):
    show(window, sketch([call(0, 10, "main"), "0:service" + call(0, 10, "epoll_wait")]))
    (section,) = sections_under(window.timeline.canvas, QPointF(30, point(window, 5, 1).y()))
    assert "service thread" in section.notes[0]


def test_an_inlined_function_is_marked_in_the_call_trees():
    definitions = Definitions("sketch", "", 1)
    definitions.location("Thread", definitions.process("Process"))
    main = definitions.region("main")
    helper = definitions.region("helper", inlined=True)
    ops = np.array([Op.ENTER, Op.ENTER, Op.LEAVE, Op.LEAVE], np.uint8)
    trace = build(definitions, lambda builder: builder.feed(np.arange(4), ops, np.array([main, helper, helper, main])))
    assert [TopDown(trace).label(path) for path in (1, 2)] == ["main", "helper (inlined)"]
    assert BottomUp(trace).label(trace.name_ids["helper"]) == "helper (inlined)"
