"""Has the workers of a cluster scan the text. It reaches them through scratch files, since it may be compressed."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import closing
from itertools import count, islice
from pathlib import Path

from tracetune.basics.cluster import connected
from tracetune.readers.paraver.blocks import BlockScanner, Scanned
from tracetune.readers.paraver.header import Header
from tracetune.readers.paraver.labels import Labels

BLOCKS_IN_A_TASK = 16
_TASKS_PER_WORKER = 2
_REPORT_INTERVAL_S = 1


def scanned_on(
    scheduler: str, blocks: Iterable[bytes], header: Header, labels: Labels, scratch: Path, report: Callable[[], None]
) -> Iterator[list[Scanned]]:
    """Yields the results in the order of the blocks. It reports while it waits, which is no hang."""
    remaining = iter(blocks)
    running: deque[tuple[Path, Future[list[Scanned]]]] = deque()

    def oldest_result() -> list[Scanned]:
        file, future = running.popleft()
        while not wait([future], _REPORT_INTERVAL_S).done:
            report()
        file.unlink()
        return future.result()

    with connected(scheduler) as client:
        executor = client.get_executor(pure=False)
        most_running = _TASKS_PER_WORKER * sum(client.nthreads().values())
        for number in count():
            file = scratch / f"text-{number}"
            with file.open("wb") as text:
                sizes = [text.write(block) for block in islice(remaining, BLOCKS_IN_A_TASK)]
            if not sizes:
                break
            running.append((file, executor.submit(_scan, file, sizes, header, labels)))
            if len(running) > most_running:
                yield oldest_result()
        while running:
            yield oldest_result()


def _scan(file: Path, sizes: list[int], header: Header, labels: Labels) -> list[Scanned]:
    with file.open("rb") as text, closing(BlockScanner(header, labels, file.parent)) as scanner:
        return [scanned for size in sizes for scanned in scanner.scan(text.read(size))]
