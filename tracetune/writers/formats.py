"""The table of the formats that a trace can be exported in, and the help and menu texts that follow from it.

To add a format, write a module with `write(trace, target, progress)`, and add a row to `EXPORT_FORMATS`. The target
lies in an empty scratch folder, and all that `write` puts there is moved to the user's folder afterwards. A module
that has to check the user's own folder first also has `prepare(target)`.

This module imports no writer, so that the command line can print its help without loading numpy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tracetune.basics.errors import UsageError


@dataclass(frozen=True)
class ExportFormat:
    name: str  # completes "write a trace as …"
    menu_label: str
    endings: tuple[str, ...]  # the usual one first
    module: str
    unlisted_endings: tuple[str, ...] = ()  # accepted, but left out of the help
    can_compress: bool = False  # the module also has `write_compressed`, for --compress
    takes_profiles: bool = False  # it needs no time axis
    companions: tuple[str, ...] = ()  # the endings of the files that are written beside the named one
    makes_folder: bool = False  # the target's folder need not exist

    @property
    def accepted_endings(self) -> tuple[str, ...]:
        return self.endings + self.unlisted_endings

    def files_of(self, target: Path) -> list[Path]:
        stem = Path(target.name.removesuffix(".gz")).stem
        return [target, *(target.with_name(stem + ending) for ending in self.companions)]


EXPORT_FORMATS = (
    ExportFormat(
        "an HDF5 store",
        "tracetune store",
        (".h5",),
        "tracetune.writers.store",
        unlisted_endings=(".hdf5",),
        can_compress=True,
        takes_profiles=True,
    ),
    ExportFormat("OTF2", "OTF2", (".otf2",), "tracetune.writers.otf2.archive", companions=(".def",), makes_folder=True),
    ExportFormat(
        "Paraver", "Paraver", (".prv", ".prv.gz"), "tracetune.writers.paraver.files", companions=(".pcf", ".row")
    ),
    ExportFormat("Chrome JSON", "Chrome JSON, for Perfetto", (".json", ".json.gz"), "tracetune.writers.chrome"),
    ExportFormat("a Cube profile", "Cube profile", (".cubex",), "tracetune.writers.cube", takes_profiles=True),
    ExportFormat(
        "folded stacks",
        "Folded stacks, for flame graphs",
        (".folded",),
        "tracetune.writers.folded",
        takes_profiles=True,
    ),
)


def format_for(target: Path, compress: bool = False) -> ExportFormat:
    """The format that the name asks for. Refusing other names keeps most swapped arguments from overwriting a trace."""
    for export_format in EXPORT_FORMATS:
        if target.name.lower().endswith(export_format.accepted_endings):
            if compress and not export_format.can_compress:
                raise UsageError("--compress is for .h5; for Paraver and JSON, end the name in .gz")
            return export_format
    endings = [ending for export_format in EXPORT_FORMATS for ending in export_format.accepted_endings]
    raise UsageError(f"{target}: the name must end in one of {', '.join(endings)}")


def names_in_words() -> str:
    return _one_of([export_format.name for export_format in EXPORT_FORMATS])


def endings_in_words() -> str:
    return _one_of([ending for export_format in EXPORT_FORMATS for ending in export_format.endings])


def file_dialog_filter() -> str:
    """The formats as Qt's file dialogs take them."""
    return ";;".join(f"{export_format.menu_label} (*{export_format.endings[0]})" for export_format in EXPORT_FORMATS)


def _one_of(choices: Sequence[str]) -> str:
    return f"{', '.join(choices[:-1])} or {choices[-1]}"
