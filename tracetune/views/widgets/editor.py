"""Opens a source file in the user's editor. The file's name comes from a trace, so it is never given to a shell."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from tracetune.basics.errors import TracetuneError

# The editors that open a window of their own, and the arguments that take each to a line.
_GRAPHICAL_EDITORS = {
    "code": "--goto {file}:{line}",
    "subl": "{file}:{line}",
    "kate": "--line {line} {file}",
    "gedit": "+{line} {file}",
    "gnome-text-editor": "+{line} {file}",
    "gvim": "+{line} {file}",
    "emacs": "+{line} {file}",
}


def editor_command(file: Path, line: int) -> list[str]:
    """The command in TRACETUNE_EDITOR, or else that of an installed editor, with the file and the line filled in."""
    configured = os.environ.get("TRACETUNE_EDITOR", "")
    try:
        words = shlex.split(configured or _installed_editor())
    except ValueError as error:
        raise TracetuneError(f"TRACETUNE_EDITOR is no command: {error}") from None
    if not words:
        raise TracetuneError("No editor was found. Set TRACETUNE_EDITOR, such as to: xterm -e vim +{line} {file}")
    if "{file}" not in configured:
        words += _GRAPHICAL_EDITORS.get(Path(words[0]).name, "{file}").split()
    return [word.replace("{line}", str(line)).replace("{file}", str(file.absolute())) for word in words]


def _installed_editor() -> str:
    """The name of a graphical editor, preferably the one in VISUAL or EDITOR; or "" if there is none."""
    preferred = []
    for variable in ("VISUAL", "EDITOR"):
        program, _, _ = os.environ.get(variable, "").partition(" ")
        preferred.append(Path(program).name)
    for editor in (*preferred, *_GRAPHICAL_EDITORS):
        if editor in _GRAPHICAL_EDITORS and shutil.which(editor):
            return editor
    return ""


def ask_where_source_is(parent: QWidget, recorded_file: str) -> Path | None:
    name = Path(recorded_file).name
    chosen, _ = QFileDialog.getOpenFileName(parent, f"Where is {name}?", name)
    return Path(chosen) if chosen else None


def open_in_editor(file: Path, line: int) -> None:
    command = editor_command(file, line)
    try:
        subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        raise TracetuneError(f"The editor {command[0]} cannot be started: {error.strerror}") from None
