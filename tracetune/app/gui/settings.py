"""What the window remembers from one start to the next."""

import json
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings

from tracetune.basics.folders import settings_folder

_MOST_RECENT = 10


class Settings:
    def __init__(self) -> None:
        self._file = QSettings(str(settings_folder() / "window.ini"), QSettings.Format.IniFormat)

    def recent(self) -> list[Path]:
        stored = self._file.value("recent")
        # An INI file gives a list of one back as a plain string.
        return [
            Path(each)
            for each in ([stored] if isinstance(stored, str) else stored or [])
            if isinstance(each, str) and each
        ]

    def add_recent(self, path: Path) -> None:
        paths = dict.fromkeys([path.resolve(), *self.recent()])
        self.put("recent", [str(each) for each in paths][:_MOST_RECENT])

    def source_paths(self) -> dict[str, str]:
        try:
            return {str(old): str(new) for old, new in json.loads(self.text("source_paths")).items()}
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
