"""Runs a command under the recorder, shows its output, and hands over the trace."""

import os
import shlex
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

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
from tracetune.views.style.text import plain_label

_MOST_LINES = 5000
_PATIENCE_MS = 3000


class RecordDialog(QDialog):
    recorded = Signal(object)  # a Path

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Record a program")
        self.resize(740, 520)
        self.command, self.folder, self.variables, self.target = (
            QLineEdit(),
            QLineEdit(str(Path.cwd())),
            QLineEdit(),
            QLineEdit("trace.h5"),
        )
        self.command.setPlaceholderText("./app input.dat")
        self.variables.setPlaceholderText("NAME=value OTHER='two words'")
        self.launcher, self.ranks, self.threads = QLineEdit("mpirun"), QSpinBox(), QSpinBox()
        for box, nothing in ((self.ranks, "No MPI"), (self.threads, "As it chooses")):
            box.setRange(0, 1 << 20)
            box.setSpecialValueText(nothing)
        self.output, self.status = QPlainTextEdit(), plain_label(role="muted")
        self.output.setReadOnly(True)
        self.output.setMaximumBlockCount(_MOST_LINES)
        self.output.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.output.setPlaceholderText(
            "The program's output. It is sampled as it is; build it with `tracetune cc` for exact calls."
        )
        browse, close, self.start, self.stop = map(QPushButton, ("Choose…", "Close", "Record", "Stop"))
        self.start.setProperty("role", "primary")
        self.start.setDefault(True)

        form = QFormLayout(self)
        form.setContentsMargins(16, 14, 16, 14)
        form.setVerticalSpacing(8)
        form.addRow("Command", self.command)
        form.addRow("Folder", _row(self.folder, browse))
        form.addRow("Environment", self.variables)
        form.addRow(
            "Ranks", _row(self.ranks, plain_label("started by"), self.launcher, plain_label("Threads"), self.threads)
        )
        form.addRow("Save as", self.target)
        form.addRow(self.output)
        form.addRow(_row(self.status, self.stop, self.start, close, stretched=0))

        self._process, self._written, self._stops = QProcess(self), Path(), 0
        self._process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
        self._process.setStandardInputFile(QProcess.nullDevice())
        self._process.setUnixProcessParameters(QProcess.UnixProcessFlag.CreateNewSession)
        self._process.readyRead.connect(self._show_output)
        self._process.finished.connect(self._finish)
        self._process.stateChanged.connect(self._refresh)
        self.command.textChanged.connect(self._refresh)
        browse.clicked.connect(self._browse)
        self.start.clicked.connect(self._start)
        self.stop.clicked.connect(self._stop)
        close.clicked.connect(self.reject)
        self._refresh()

    @property
    def is_running(self) -> bool:
        return self._process.state() != QProcess.ProcessState.NotRunning

    def done(self, result: int) -> None:
        """Closing the dialog leaves no program behind."""
        if self.is_running:
            self._process.terminate()
            if not self._process.waitForFinished(_PATIENCE_MS):
                with suppress(ProcessLookupError):
                    os.killpg(self._process.processId(), signal.SIGKILL)
                self._process.waitForFinished(_PATIENCE_MS)
        super().done(result)

    def _request(self) -> tuple[list[str], dict[str, str], Path]:
        try:
            words, pairs, launcher = (
                shlex.split(each.text()) for each in (self.command, self.variables, self.launcher)
            )
        except ValueError as error:
            raise UsageError(f"{error}.") from None
        if wrong := [pair for pair in pairs if "=" not in pair[1:]]:
            raise UsageError(f"'{wrong[0]}' is no NAME=value.")
        if not (folder := Path(self.folder.text()).expanduser()).is_dir():
            raise UsageError(f"{folder} is no folder.")
        variables = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
        variables |= {"OMP_NUM_THREADS": str(self.threads.value())} if self.threads.value() else {}
        if words and "/" not in words[0] and not shutil.which(words[0]) and (folder / words[0]).is_file():
            words[0] = f"./{words[0]}"
        return [*launcher, "-n", str(self.ranks.value()), *words] if self.ranks.value() else words, variables, folder

    def _start(self) -> None:
        try:
            words, variables, folder = self._request()
        except UsageError as error:
            self.status.setText(str(error))
            return
        self._written = first = folder / Path(self.target.text().strip() or "trace").expanduser().with_suffix(".h5")
        number = 1
        while self._written.exists():  # an earlier trace is never overwritten unasked
            self._written = first.with_stem(f"{first.stem}-{(number := number + 1)}")
        environment = QProcessEnvironment()
        for name, value in (users_environment() | variables).items():
            environment.insert(name, value)
        self._stops = 0
        self.output.clear()
        self.status.setText("Recording…")
        self._process.setProcessEnvironment(environment)
        self._process.setWorkingDirectory(str(folder))
        self._process.start(
            sys.executable, ["-P", "-m", "tracetune", "record", "-o", str(self._written.absolute()), "--", *words]
        )

    def _stop(self) -> None:
        """The recorder passes the first signal on, and outlives the second."""
        self._stops += 1
        self.status.setText("Stopping; click again to kill it")
        if self._stops == 1:
            self._process.terminate()
            return
        import psutil

        with suppress(psutil.Error):
            for child in psutil.Process(self._process.processId()).children(recursive=True):
                if "tracetune.readers.child" not in child.cmdline():
                    child.kill()

    def _show_output(self) -> None:
        self.output.moveCursor(self.output.textCursor().MoveOperation.End)
        self.output.insertPlainText(bytes(self._process.readAll().data()).decode(errors="replace"))
        self.output.ensureCursorVisible()

    def _finish(self, code: int, how: QProcess.ExitStatus) -> None:
        ending = "was ended by a signal" if how == QProcess.ExitStatus.CrashExit else f"exited with {code}"
        if self._written.exists():
            self.status.setText(f"The program {ending}. Saved as {self._written.name}.")
            self.recorded.emit(self._written)
        else:
            self.status.setText("Nothing was recorded; the output says why.")

    def _browse(self) -> None:
        self.folder.setText(QFileDialog.getExistingDirectory(self, "Run in", self.folder.text()) or self.folder.text())

    def _refresh(self) -> None:
        self.start.setEnabled(not self.is_running and bool(self.command.text().strip()))
        self.stop.setEnabled(self.is_running)


def _row(*widgets: QWidget, stretched: int | None = None) -> QHBoxLayout:
    row = QHBoxLayout()
    row.setSpacing(8)
    for index, widget in enumerate(widgets):
        row.addWidget(widget, int(index == stretched))
    return row
