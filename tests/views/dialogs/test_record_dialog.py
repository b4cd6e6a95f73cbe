"""File → Record."""

from tests.support.recording import build

WAITS = """#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) { printf("<b>%s %s\\n", getenv("GREETING"), getenv("OMP_NUM_THREADS")); fflush(stdout); pause(); }"""


def test_a_run_shows_its_output_and_opens_when_it_is_stopped(window, tmp_path, qtbot):
    (tmp_path / "trace.h5").write_text("an earlier one")
    window.menus.record.trigger()
    dialog = window.record_dialog
    dialog.command.setText(build(tmp_path, "gcc", WAITS).name)
    dialog.folder.setText(str(tmp_path))
    dialog.variables.setText("GREETING='two words'")
    dialog.threads.setValue(3)
    dialog.start.click()
    qtbot.waitUntil(lambda: "<b>two words 3" in dialog.output.toPlainText(), timeout=60_000)
    dialog.stop.click()
    qtbot.waitUntil(lambda: window.workspace.trace is not None, timeout=60_000)
    assert (window.workspace.trace.name, "main" in window.workspace.trace.names) == ("trace-2", True)
    assert (tmp_path / "trace.h5").read_text() == "an earlier one"
