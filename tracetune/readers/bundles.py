"""Unpacks a bundle into the scratch folder, and converts the trace in it."""

import tarfile
import zipfile
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import IO

from tracetune.basics.progress import Progress
from tracetune.readers import unpacking
from tracetune.readers.common.bundle_files import is_tar
from tracetune.readers.common.limits import MOST_LOCATIONS, check_expansion, require_at_most
from tracetune.readers.common.source import SeveralTraces, Source, Unreadable, unpacked, unpacking_errors
from tracetune.readers.formats import recognise
from tracetune.traces.building.merge import merge
from tracetune.traces.store.reading import StoreKind, kind_of_store

_BLOCK_BYTES = 1 << 20
_BYTES_PER_FILE = 512  # what even an empty member counts as
_MOST_MEMBERS = 2 * MOST_LOCATIONS + 16  # OTF2 has two files for each location


def write_store(source: Source, store: Path, progress: Progress) -> None:
    """The converting process calls this in place of a reader's `read`."""
    scratch = store.parent
    folder = scratch / "bundle"
    folder.mkdir()
    _Unpacker(source.path, folder, progress).unpack()
    try:
        trace_format, inner = recognise(folder)
    except SeveralTraces as several:
        raise Unreadable(
            f"it holds several traces ({', '.join(several.names)}); unpack it, and open the folder"
        ) from None
    except Unreadable as error:
        raise Unreadable(str(error).replace("this folder holds", "not a trace: unpacked, it holds")) from None
    if trace_format.module == __name__:
        raise Unreadable(f"it holds another archive, {inner.path.name}; unpack it first")
    if trace_format.may_be_store and kind_of_store(inner.path) is not StoreKind.FOREIGN:
        unpacking.write_store(inner, store, progress)
    else:
        reader = import_module(trace_format.module)
        definitions, groups = reader.read(replace(inner, columns=source.columns), scratch, progress)
        definitions.columns = dict(source.columns)
        merge(definitions, groups, store, progress)


class _Unpacker:
    """It makes only plain files, so no member can lead another out of the folder."""

    def __init__(self, bundle: Path, folder: Path, progress: Progress) -> None:
        self._bundle = bundle
        self._folder = folder
        self._progress = progress
        self._packed_bytes = bundle.stat().st_size
        self._unpacked_bytes = 0
        self._member_count = 0

    def unpack(self) -> None:
        damage: tuple[type[Exception], ...] = (
            tarfile.TarError,
            zipfile.BadZipFile,
            RuntimeError,
            ValueError,
            *unpacking_errors(),
        )
        try:
            if is_tar(self._bundle):
                self._unpack_tar()
            elif zipfile.is_zipfile(self._bundle):
                self._unpack_zip()
            elif self._bundle.suffix.lower() == ".zip":
                raise Unreadable("the zip archive is cut off or damaged")
            else:
                with self._bundle.open("rb") as file:
                    self._write(self._bundle.stem, unpacked(file))
        except damage as error:
            if getattr(error, "errno", None):
                raise  # it is our own disk that fails
            raise Unreadable(f"it cannot be unpacked: {error}") from error

    def _unpack_zip(self) -> None:
        with zipfile.ZipFile(self._bundle) as archive:
            for member in archive.infolist():
                if not member.is_dir():
                    with archive.open(member) as content:
                        self._write(member.filename.replace("\\", "/"), content)

    def _unpack_tar(self) -> None:
        links = []
        with self._bundle.open("rb") as file, tarfile.open(fileobj=unpacked(file), mode="r|") as archive:
            for member in archive:
                if member.isfile() and (content := archive.extractfile(member)):
                    self._write(member.name, content)
                elif member.islnk() or member.issym():
                    links.append(member)
        for link in links:  # they become copies, if they lead to another member
            beside = self._place_of(link.name).parent if link.issym() else self._folder
            original = (beside / link.linkname).resolve()
            if original.is_relative_to(self._folder.resolve()) and original.is_file():
                with original.open("rb") as content:
                    self._write(link.name, content)

    def _place_of(self, name: str) -> Path:
        place = (self._folder / name.lstrip("/")).resolve()
        if not place.is_relative_to(self._folder.resolve()):
            raise Unreadable(f"its member {name} would lie outside the archive")
        return place

    def _write(self, name: str, content: IO[bytes]) -> None:
        self._member_count += 1
        require_at_most(self._member_count, _MOST_MEMBERS, "members")
        self._unpacked_bytes += _BYTES_PER_FILE
        place = self._place_of(name)
        place.parent.mkdir(parents=True, exist_ok=True)
        with place.open("wb") as file:
            while block := content.read(_BLOCK_BYTES):
                self._unpacked_bytes += len(block)
                check_expansion(self._unpacked_bytes, self._packed_bytes)
                self._progress("Unpacking", 0.0)
                file.write(block)
