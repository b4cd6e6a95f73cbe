"""File → Record."""

from dataclasses import replace

import pytest

from tests.support.recording import build, record, visits
from tracetune.analyses.selection.selection import Calls
from tracetune.recorder.building import IS_X86

PRINTS_AND_WAITS = """#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) { printf("<b>%s %s\\n", getenv("GREETING"), getenv("OMP_NUM_THREADS")); fflush(stdout); pause(); }"""


def test_a_run_shows_its_output_and_opens_when_it_is_stopped(window, tmp_path, qtbot):
    (tmp_path / "trace.h5").write_text("an earlier one")
    window.menus.file.record.trigger()
    dialog = window.record_dialog
    dialog.command.setText(build(tmp_path, "gcc", PRINTS_AND_WAITS).name)
    dialog.folder.setText(str(tmp_path))
    dialog.variables.setText("GREETING='two words'")
    dialog.threads.setValue(3)
    dialog.start.click()
    qtbot.waitUntil(lambda: "<b>two words 3" in dialog.output.toPlainText(), timeout=60_000)
    dialog.stop.click()
    qtbot.waitUntil(lambda: window.workspace.history.trace is not None, timeout=60_000)
    assert window.workspace.history.trace.name == "trace-2"
    assert "main" in window.workspace.history.trace.names
    assert (tmp_path / "trace.h5").read_text() == "an earlier one"


STEPS = """static volatile long sink;
__attribute__((noinline)) void step(void) { for (int i = 0; i < 10000000; i++) sink += i; }
int main(void) { for (int i = 0; i < 17; i++) step(); return 0; }"""


@pytest.mark.skipif(not IS_X86, reason="probes need x86-64")
def test_the_selected_functions_are_recorded_again_with_probes(window, tmp_path, qtbot):
    sampled = record(build(tmp_path, "gcc", STEPS, exact=False))
    history = window.workspace.history
    window.opener.open_paths([sampled.source])
    qtbot.waitUntil(lambda: history.trace is not None, timeout=60_000)
    window.calls.menu.aboutToShow.emit()
    assert not window.calls.probe_action.isEnabled()

    selector = window.workspace.selector
    selector.select(replace(selector.selection, calls=Calls(("main", "step"))))
    window.calls.menu.aboutToShow.emit()
    window.calls.probe_action.trigger()
    dialog = window.record_dialog
    assert (dialog.isVisible(), dialog.is_running, dialog.probed.text()) == (True, False, "step")
    dialog.start.click()
    qtbot.waitUntil(lambda: history.trace.name.endswith("-exact"), timeout=60_000)
    assert visits(history.trace) == {"main/step": 17}
