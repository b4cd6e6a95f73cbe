"""Has the workers of a cluster parse the files, each into a scratch file from which its events are then taken."""

import pickle
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tracetune.basics.cluster import executor_on
from tracetune.basics.progress import Progress
from tracetune.readers.chrome.stream import EventStream, NewDocument

_REPORT_INTERVAL_S = 1


class _Properties(NamedTuple):
    """Those of the present document, as far as they had been read when the next event came."""

    so_far: dict[str, Any]


class _Faults(NamedTuple):
    problem: str
    mended_lines: list[int]
    skipped_lines: list[int]


class ParsedStream:
    """Stands in for the EventStream that a worker has read."""

    def __init__(self, file: Path, faults: _Faults) -> None:
        self._file = file
        self.problem, self.mended_lines, self.skipped_lines = faults
        self.fraction = 0.0

    def __iter__(self) -> Iterator[Any]:
        document = NewDocument()
        size = self._file.stat().st_size
        with self._file.open("rb") as file:
            while file.tell() < size:
                item = pickle.load(file)  # our own worker wrote it
                self.fraction = file.tell() / size
                if isinstance(item, _Properties):
                    document.properties.clear()
                    document.properties.update(item.so_far)
                    continue
                if isinstance(item, NewDocument):
                    document = item
                yield item
        self._file.unlink()


class ClusterParser:
    def __init__(self, futures: dict[Path, tuple[Path, "Future[_Faults]"]], progress: Progress) -> None:
        self._futures = futures
        self._progress = progress

    def __call__(self, path: Path) -> ParsedStream:
        file, future = self._futures[path]
        while not wait([future], _REPORT_INTERVAL_S).done:  # silence would be taken for a hang
            self._progress("Reading events", list(self._futures).index(path) / len(self._futures))
        return ParsedStream(file, future.result())


@contextmanager
def parsing_on(scheduler: str, paths: Sequence[Path], scratch: Path, progress: Progress) -> Iterator[ClusterParser]:
    with executor_on(scheduler) as executor:
        files = {path: scratch / f"parsed-{number}" for number, path in enumerate(paths)}
        yield ClusterParser(
            {path: (file, executor.submit(_parse, path, file)) for path, file in files.items()}, progress
        )


def _parse(path: Path, target: Path) -> _Faults:
    stream = EventStream(path)
    document = NewDocument()
    known_count = 0
    with target.open("wb") as file:
        for item in stream:
            if len(document.properties) != known_count:
                known_count = len(document.properties)
                pickle.dump(_Properties(document.properties), file)
            if isinstance(item, NewDocument):
                document, known_count = item, 0
            pickle.dump(item, file)
        pickle.dump(_Properties(document.properties), file)
    return _Faults(stream.problem, stream.mended_lines, stream.skipped_lines)
