"""Opens a source file in the user's editor. Its name comes from a trace, so it never meets a shell."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from tracetune.basics.errors import TracetuneError

_WITH_A_WINDOW = {
    "code": "--goto {file}:{line}",
    "subl": "{file}:{line}",
    "kate": "--line {line} {file}",
    "gedit": "+{line} {file}",
    "gnome-text-editor": "+{line} {file}",
    "gvim": "+{line} {file}",
    "emacs": "+{line} {file}",
}


def editor_command(file: Path, line: int) -> list[str]:
    given = os.environ.get("TRACETUNE_EDITOR", "")
    preferred = [Path(os.environ.get(name, "").partition(" ")[0]).name for name in ("VISUAL", "EDITOR")]
    known = next((each for each in (*preferred, *_WITH_A_WINDOW) if each in _WITH_A_WINDOW and shutil.which(each)), "")
    try:
        words = shlex.split(given or known)
    except ValueError as error:
        raise TracetuneError(f"TRACETUNE_EDITOR is no command: {error}") from None
    if not words:
        raise TracetuneError("No editor was found. Set TRACETUNE_EDITOR, such as to: xterm -e vim +{line} {file}")
    if "{file}" not in given:
        words += _WITH_A_WINDOW.get(Path(words[0]).name, "{file}").split()
    return [word.replace("{line}", str(line)).replace("{file}", str(file.absolute())) for word in words]


def open_in_editor(file: Path, line: int) -> None:
    command = editor_command(file, line)
    try:
        subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        raise TracetuneError(f"The editor {command[0]} cannot be started: {error.strerror}") from None
