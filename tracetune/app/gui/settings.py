"""What the window remembers from one start to the next."""

import json
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings

from tracetune.basics.folders import settings_folder

_MOST_RECENT = 10


class Settings:
    """The user can edit the file, so a value of the wrong type counts as missing."""

    def __init__(self) -> None:
        self._file = QSettings(str(settings_folder() / "window.ini"), QSettings.Format.IniFormat)

    def recent(self) -> list[Path]:
        stored = self._file.value("recent") or []
        if isinstance(stored, str):  # an INI file gives a list of one back as a plain string
            stored = [stored]
        return [Path(name) for name in stored if isinstance(name, str) and name]

    def add_recent(self, path: Path) -> None:
        distinct_paths = dict.fromkeys([path.resolve(), *self.recent()])
        names = [str(recent_path) for recent_path in distinct_paths]
        self.put("recent", names[:_MOST_RECENT])

    def source_paths(self) -> dict[str, str]:
        try:
            stored = json.loads(self.text("source_paths"))
            return {str(recorded): str(folder) for recorded, folder in stored.items()}
        except (ValueError, AttributeError):
            return {}

    def remember_source_paths(self, paths: dict[str, str]) -> None:
        if paths != self.source_paths():
            self.put("source_paths", json.dumps(paths))

    def text(self, key: str) -> str:
        value = self._file.value(key)
        return value if isinstance(value, str) else ""

    def blob(self, key: str) -> QByteArray:
        value = self._file.value(key)
        return value if isinstance(value, QByteArray) else QByteArray()

    def put(self, key: str, value: object) -> None:
        self._file.setValue(key, value)
        self._file.sync()
