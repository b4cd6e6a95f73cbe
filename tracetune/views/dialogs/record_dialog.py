"""Runs a command under the recorder, shows its output, and hands over the trace."""

import os
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QProcess, QProcessEnvironment, Signal
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import (
    QDialog,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import UsageError
from tracetune.traces.trace import Trace
from tracetune.views.style.text import plain_label

_MOST_LINES = 5000
_PATIENCE_MS = 3000
_MOST_RANKS_OR_THREADS = 1 << 20


class _Launch(NamedTuple):
    command: list[str]
    variables: dict[str, str]
    folder: Path
    probed: list[str]


class RecordDialog(QDialog):
    recorded = Signal(object)  # with the Path of the trace

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Record a program")
        self.resize(740, 520)
        self._trace_file = Path()
        self._was_asked_to_stop = False
        self._make_fields()
        self._lay_out()
        self._process = self._make_process()

        self.command.textChanged.connect(self._enable_buttons)
        self._browse_button.clicked.connect(self._browse)
        self.start.clicked.connect(self._start)
        self.stop.clicked.connect(self._stop)
        self._close_button.clicked.connect(self.reject)
        self._enable_buttons()

    @property
    def is_running(self) -> bool:
        return self._process.state() != QProcess.ProcessState.NotRunning

    def repeat(self, trace: Trace | None, functions: Sequence[str]) -> None:
        """Offers to record a trace's command again, with probes. The command comes from a file, so it is only shown."""
        if trace and not self.is_running:
            about = trace.header.about
            self.command.setText(about.get("Command", ""))
            self.folder.setText(about.get("Folder", str(Path.cwd())))
            self.variables.setText(about.get("Environment", ""))
            self.probed.setText(shlex.join(functions))
            self.probed.setCursorPosition(0)
            self.ranks.setValue(0)
            self.threads.setValue(0)
            self.target.setText(f"{trace.name}-exact.h5")
            self.status.setText("Check the command, which comes from the trace.")
        self.show()
        self.raise_()

    def done(self, result: int) -> None:
        """Ends the program when the dialog is closed, by force if it has to."""
        if self.is_running:
            self._process.terminate()
            if not self._process.waitForFinished(_PATIENCE_MS):
                with suppress(ProcessLookupError):
                    os.killpg(self._process.processId(), signal.SIGKILL)
                self._process.waitForFinished(_PATIENCE_MS)
        super().done(result)

    # The widgets

    def _make_fields(self) -> None:
        self.command = QLineEdit()
        self.command.setPlaceholderText("./app input.dat")
        self.folder = QLineEdit(str(Path.cwd()))
        self.variables = QLineEdit()
        self.variables.setPlaceholderText("NAME=value OTHER='two words'")
        self.probed = QLineEdit()
        self.probed.setPlaceholderText("solve 'update_*'")
        self.target = QLineEdit("trace.h5")
        self.launcher = QLineEdit("mpirun")
        self.ranks = _count_box(text_for_zero="No MPI")
        self.threads = _count_box(text_for_zero="As it chooses")

        self.output = QPlainTextEdit()
        self.output.setReadOnly(True)
        self.output.setMaximumBlockCount(_MOST_LINES)
        self.output.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.output.setPlaceholderText("The program's output. It is sampled as it is, and needs no rebuild.")
        self.status = plain_label(role="muted")

        self._browse_button = QPushButton("Choose…")
        self._close_button = QPushButton("Close")
        self.start = QPushButton("Record")
        self.start.setProperty("role", "primary")
        self.start.setDefault(True)
        self.stop = QPushButton("Stop")

    def _lay_out(self) -> None:
        form = QFormLayout(self)
        form.setContentsMargins(16, 14, 16, 14)
        form.setVerticalSpacing(8)
        form.addRow("Command", self.command)
        form.addRow("Folder", _row(self.folder, self._browse_button))
        form.addRow("Environment", self.variables)
        parallelism = _row(self.ranks, plain_label("started by"), self.launcher, plain_label("Threads"), self.threads)
        form.addRow("Ranks", parallelism)
        form.addRow("Trace exactly", self.probed)
        form.addRow("Save as", self.target)
        form.addRow(self.output)
        footer = _row(self.status, self.stop, self.start, self._close_button)
        footer.setStretchFactor(self.status, 1)
        form.addRow(footer)

    def _browse(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Run in", self.folder.text()):
            self.folder.setText(folder)

    def _enable_buttons(self) -> None:
        self.start.setEnabled(not self.is_running and bool(self.command.text().strip()))
        self.stop.setEnabled(self.is_running)

    # The recording

    def _make_process(self) -> QProcess:
        process = QProcess(self)
        process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
        process.setStandardInputFile(QProcess.nullDevice())
        process.setUnixProcessParameters(QProcess.UnixProcessFlag.CreateNewSession)
        process.readyRead.connect(self._show_output)
        process.finished.connect(self._finish)
        process.stateChanged.connect(self._enable_buttons)
        return process

    def _read_fields(self) -> _Launch:
        """Raises a UsageError for the first field that makes no sense."""
        command = _words(self.command)
        assignments = _words(self.variables)
        launcher = _words(self.launcher)

        variables = _variables(assignments)
        if self.threads.value():
            variables["OMP_NUM_THREADS"] = str(self.threads.value())
        folder = Path(self.folder.text()).expanduser()
        if not folder.is_dir():
            raise UsageError(f"{folder} is no folder.")
        if command and _is_only_in_folder(command[0], folder):
            command[0] = f"./{command[0]}"
        if self.ranks.value():
            command = [*launcher, "-n", str(self.ranks.value()), *command]
        return _Launch(command, variables, folder, _words(self.probed))

    def _start(self) -> None:
        try:
            launch = self._read_fields()
        except UsageError as error:
            self.status.setText(str(error))
            return
        target = Path(self.target.text().strip() or "trace").expanduser().with_suffix(".h5")
        self._trace_file = _unused_name(launch.folder / target)
        environment = QProcessEnvironment()
        for name, value in (users_environment() | launch.variables).items():
            environment.insert(name, value)

        self._was_asked_to_stop = False
        self.output.clear()
        self.status.setText("Recording…")
        self._process.setProcessEnvironment(environment)
        self._process.setWorkingDirectory(str(launch.folder))
        record = ["-P", "-m", "tracetune", "record", "-o", str(self._trace_file.absolute())]
        record += [f"--trace={pattern}" for pattern in launch.probed]
        self._process.start(sys.executable, [*record, "--", *launch.command])

    def _stop(self) -> None:
        """The first click asks the recorder to end the program, and a second one kills the program."""
        self.status.setText("Stopping; click again to kill it")
        if self._was_asked_to_stop:
            self._kill_program()
        else:
            self._was_asked_to_stop = True
            self._process.terminate()

    def _kill_program(self) -> None:
        """Spares the recorder and the process that converts its recording, so that there is still a trace."""
        import psutil

        with suppress(psutil.Error):
            for child in psutil.Process(self._process.processId()).children(recursive=True):
                if "tracetune.readers.child" not in child.cmdline():
                    child.kill()

    def _show_output(self) -> None:
        self.output.moveCursor(self.output.textCursor().MoveOperation.End)
        self.output.insertPlainText(bytes(self._process.readAll().data()).decode(errors="replace"))
        self.output.ensureCursorVisible()

    def _finish(self, exit_code: int, exit_status: QProcess.ExitStatus) -> None:
        if not self._trace_file.exists():
            self.status.setText("Nothing was recorded; the output says why.")
            return
        has_crashed = exit_status == QProcess.ExitStatus.CrashExit
        ending = "was ended by a signal" if has_crashed else f"exited with {exit_code}"
        self.status.setText(f"The program {ending}. Saved as {self._trace_file.name}.")
        self.recorded.emit(self._trace_file)


def _count_box(text_for_zero: str) -> QSpinBox:
    box = QSpinBox()
    box.setRange(0, _MOST_RANKS_OR_THREADS)
    box.setSpecialValueText(text_for_zero)
    return box


def _row(*widgets: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    row.setSpacing(8)
    for widget in widgets:
        row.addWidget(widget)
    return row


def _words(field: QLineEdit) -> list[str]:
    """Splits the field's text as a shell would."""
    try:
        return shlex.split(field.text())
    except ValueError as error:
        raise UsageError(f"{error}.") from None


def _variables(assignments: list[str]) -> dict[str, str]:
    variables = {}
    for assignment in assignments:
        if "=" not in assignment[1:]:
            raise UsageError(f"'{assignment}' is no NAME=value.")
        name, _, value = assignment.partition("=")
        variables[name] = value
    return variables


def _is_only_in_folder(program: str, folder: Path) -> bool:
    """Whether the user has left out the "./" before a program that is not on the PATH."""
    return "/" not in program and not shutil.which(program) and (folder / program).is_file()


def _unused_name(wanted: Path) -> Path:
    """Numbers the name if it is taken (trace-2.h5, trace-3.h5, …), so that no earlier trace is overwritten."""
    candidate = wanted
    number = 1
    while candidate.exists():
        number += 1
        candidate = wanted.with_stem(f"{wanted.stem}-{number}")
    return candidate
