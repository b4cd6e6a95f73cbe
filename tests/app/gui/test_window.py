"""Opening, exporting and closing runs, and what the window remembers."""

import gc
import weakref

import h5py
import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QDialog, QFileDialog, QLabel, QMessageBox

from tests.support import driving
from tests.support.archives import converted, copy_of_demo
from tests.support.driving import LEFT, PLAIN, click_row, lines, press, rows, show
from tracetune.analyses.selection.selection import Scope, Window
from tracetune.app.gui.settings import Settings
from tracetune.app.gui.window import MainWindow
from tracetune.views.dialogs.calls_dialog import CallsDialog
from tracetune.views.dialogs.columns_dialog import ColumnsDialog
from tracetune.views.style.theme import DARK


def test_dropping_opens_the_good_and_names_the_bad(window, tmp_path, jacobi):
    (tmp_path / "notes.txt").write_text("hello")
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in (tmp_path / "notes.txt", jacobi[2].source)])
    window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, LEFT, PLAIN))
    window.settle()
    assert window.windowTitle() == "jacobi_2 – tracetune"
    assert window.banner.isVisible()
    assert "notes.txt: not a trace" in window.banner.label.text()


def test_opening_shows_progress_and_can_be_cancelled(window, tmp_path, qtbot, jacobi):
    window.opener.open_paths([copy_of_demo(tmp_path), jacobi[1].source])
    arrival = window.welcome.arrival
    qtbot.waitUntil(lambda: "Reading" in arrival.step.text())
    assert arrival.isVisible()
    arrival.cancel_button.click()
    window.settle()
    assert list(window.workspace.runs) == []
    assert not arrival.isVisible()
    assert not window.banner.isVisible()


def test_beside_an_open_run_the_menu_bar_shows_the_progress(window, tmp_path, qtbot, jacobi):
    window.opener.open_paths([jacobi[1].source, copy_of_demo(tmp_path)])
    qtbot.waitUntil(lambda: len(window.workspace.runs) == 1 and "Reading" in window.loader.label.text())
    assert window.loader.isVisible()
    window.loader.cancel_button.click()
    window.settle()
    assert len(window.workspace.runs) == 1
    assert not window.loader.isVisible()


def test_a_dialog_asks_for_the_columns_of_an_unknown_table(window, tmp_path):
    with h5py.File(tmp_path / "own.h5", "w") as file:
        file["log"] = np.array([(b"solve", 1, 4)], [("name", "S8"), ("von", "i8"), ("bis", "i8")])
    window.opener.open_paths([tmp_path / "own.h5"])
    window.settle()
    dialog = window.findChild(ColumnsDialog)
    accept = dialog.buttons.button(dialog.buttons.StandardButton.Open)
    assert dialog.roles["name"].currentText() == "name"
    assert not accept.isEnabled()
    for box, text in [(dialog.roles["start"], "von"), (dialog.roles["end"], "bis"), (dialog.unit, "ms")]:
        box.setCurrentText(text)
    assert dialog.preview.horizontalHeaderItem(1).text() == "von\n→ start"
    assert dialog.preview.item(0, 2).text() == "4"
    accept.click()
    window.settle()
    assert lines(window.calls) == ["solve 3.00 ms"]


def test_paravers_own_event_types_are_chosen_as_calls(window, tmp_path):
    (tmp_path / "t.pcf").write_text("EVENT_TYPE\n0 11 Task\nVALUES\n1 gemm\n\nEVENT_TYPE\n0 12 Mode\nVALUES\n1 on\n")
    (tmp_path / "t.prv").write_text("#Paraver (x):9_ms:0:1:1(1:1)\n2:0:1:1:1:0:11:1:12:1\n2:0:1:1:1:9:11:0\n")
    show(window, converted(tmp_path / "t.prv")).menus.file.choose_calls.trigger()
    dialog = window.findChild(CallsDialog)
    dialog.types.item(0).setCheckState(Qt.CheckState.Checked)
    dialog.accept()
    window.settle()
    assert lines(window.calls) == ["gemm 9.00 ms"]


def test_an_export_asks_before_it_replaces_a_file_that_the_dialog_did_not_name(window, jacobi, tmp_path, monkeypatch):
    (tmp_path / "run.pcf").write_text("mine")
    questions = []
    monkeypatch.setattr(QFileDialog, "exec", lambda _dialog: True)
    monkeypatch.setattr(QFileDialog, "selectedFiles", lambda _dialog: [str(tmp_path / "run.prv")])
    monkeypatch.setattr(QMessageBox, "exec", lambda box: questions.append(box.text()))
    show(window, jacobi[1]).menus.file.save.trigger()
    window.settle()
    assert "run.pcf was not written by tracetune" in questions[0]
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_the_filtered_part_is_exported(window, tmp_path, jacobi, monkeypatch):
    monkeypatch.setattr("tracetune.app.gui.file_menu.ask_where_to_save", lambda *_: tmp_path / "part.json")
    show(window, jacobi[4]).workspace.selector.filter(Scope(locations=frozenset({1})))
    window.menus.file.save_part.trigger()
    window.settle()
    assert converted(tmp_path / "part.json").processes.name == ["MPI Rank 1"]
    assert window.status.notice.text().startswith("Saved")


def test_a_damaged_trace_shows_its_warning(window, tmp_path):
    demo = copy_of_demo(tmp_path)
    (demo / "traces" / "1.evt").unlink()
    show(window, converted(demo))
    assert "traces/1.evt is missing" in window.banner.label.text()
    assert "No receive is recorded" in window.panes["details"].browser.toPlainText()


def test_closing_the_last_run_frees_it_and_shows_the_welcome(window, jacobi):
    show(window, converted(jacobi[2].source))
    click_row(window, window.calls, "sweep")
    trace = weakref.ref(window.workspace.history.trace)
    press(window, "w", Qt.KeyboardModifier.ControlModifier)
    gc.collect()
    assert trace() is None
    assert window.welcome.isVisible()
    assert not window.timeline.isVisible()
    show(window, jacobi[2])
    assert not window.welcome.isVisible()
    assert window.timeline.isVisible()


def test_layout_and_recent_files_are_remembered(qtbot, tmp_path, jacobi, monkeypatch):
    trace = converted(copy_of_demo(tmp_path))
    monkeypatch.setattr("tracetune.app.gui.settings.settings_folder", lambda: tmp_path)

    def start():
        window = MainWindow(Settings())
        qtbot.addWidget(window)
        window.show()
        return window

    first = start()
    assert first.recent_paths() == []
    show(first, trace)
    assert first.panes["details"].isVisible()
    assert first.timeline.isVisible()
    first.panes["details"].close()
    first.close()

    second = start()
    assert second.recent_paths() == [trace.source]
    show(second, trace)
    assert not second.panes["details"].isVisible()
    assert second.timeline.isVisible()
    second.close()


def test_the_dark_theme_reaches_the_timeline(window, jacobi):
    show(window, jacobi[8])
    press(window, "d", Qt.KeyboardModifier.ControlModifier)
    canvas = window.timeline.canvas
    before_rank_5_starts = (
        canvas.area.left() + 5,
        canvas.layout_now().y_of(int(canvas.layout_now().lanes.tops[5])) + 5,
    )
    assert canvas.viewport().grab().toImage().pixelColor(*before_rank_5_starts).name() == DARK.surface


def test_the_question_mark_lists_the_keys(window, jacobi):
    show(window, jacobi[1])
    press(window, "?")
    (dialog,) = (child for child in window.findChildren(QDialog) if child.isVisible())
    text = "".join(label.text() for label in dialog.findChildren(QLabel))
    assert all(entry in text for entry in ("Next instance", "Alt+Left", "Shift+drag"))


@pytest.mark.having("*.otf2", "*.prv*", "*.json.gz", "main.json", "multithread.json")
@pytest.mark.one_in(7)
def test_every_archive_can_be_explored(window, archive):
    show(window, converted(archive))
    trace = window.workspace.history.trace
    for name in [name.strip() for name, _, _ in rows(window.panes["metrics"])][:24]:
        click_row(window, window.panes["metrics"], name)
    click_row(window, window.panes["metrics"], "Time")
    click_row(window, window.calls, next(rows(window.calls))[0])
    assert driving.state(window).mark.call.length > 0
    press(window, "e")
    window.workspace.selector.filter(
        Scope(Window(trace.duration / 3, trace.duration / 2), frozenset({len(trace.locations) - 1}))
    )
    window.settle()
    assert window.workspace.results.latest.selection == driving.state(window).selection
    assert window.timeline.canvas.scene.names_in_view()
