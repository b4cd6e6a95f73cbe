"""The window on a profile, and the panes of devices and files."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from tests.support.answers import opened
from tests.support.corpus import DATA
from tests.support.driving import show, state
from tracetune.analyses.selection.selection import Calls

NONBLOCKING = DATA / "waits/nonblocking"


def test_a_profile_has_no_timeline_but_leads_to_the_instances_in_a_trace(window):
    trace = opened(NONBLOCKING)
    show(window, trace, opened(NONBLOCKING / "profile.cubex"))
    note = window.timeline.profile_note
    assert note.isVisible() and not window.timeline.canvas.isVisible()
    assert "no time axis" in note.text.text()

    window.workspace.selector.change(calls=Calls(("main", "late_ibarrier", "work")), reveal=True)
    window.settle()
    QTest.mouseClick(note.button, Qt.MouseButton.LeftButton)
    window.settle()
    assert state(window).run.trace is trace
    assert trace.path_names(state(window).mark.path) == ("main", "late_ibarrier", "work")
    assert window.timeline.canvas.isVisible()


def test_a_row_of_the_files_selects_its_calls(window):
    show(window, opened(DATA / "waits/file_io"))
    window.docks.add_pane("files")
    window.settle()
    pane = window.panes["files"]
    QTest.mouseClick(
        pane.table.viewport(), Qt.MouseButton.LeftButton, pos=pane.table.visualRect(pane.model.index(0, 0)).center()
    )
    assert "/".join(state(window).selection.calls.names) == pane.sheet().columns["callpath"][0]
