"""File → Record."""

from tests.support.recording import build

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
