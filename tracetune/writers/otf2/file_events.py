"""The records of files: transfers, and the collective calls on a file that ranks share."""

import itertools
from collections.abc import Iterator

from tracetune.readers.otf2.windows import COLLECTIVE_IO
from tracetune.traces.codes import OtherCollective, Transfer
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import events_on
from tracetune.writers.otf2.ids import ArchiveIds, EventInRow

IO_READ_WRITE = 2
_NO_FLAGS = 0


def file_events(trace: Trace, ids: ArchiveIds, location: int) -> Iterator[EventInRow]:
    calls = events_on(trace.collectives, location, "row", "time", "communicator", "operation", "blocking")
    collective_in_row = {
        row: (time, communicator)
        for row, time, communicator, operation, is_blocking in calls
        if operation == OtherCollective.FILE and is_blocking and communicator >= 0
    }
    numbers = itertools.count()

    def shared_handle(communicator: int) -> int:
        unnamed = ids.string(trace.communicators.name[communicator])
        return ids.handle(ids.shared_files.get(communicator, unnamed), communicator)

    def operation(row: int, times: tuple[int, int], handle: int, mode: int, flags: int, size: int) -> list[EventInRow]:
        number = next(numbers)
        begin = ("IoOperationBegin", times[0], handle, mode, flags, size, number)
        return [(row, begin), (row, ("IoOperationComplete", times[1], handle, size, number))]

    for row, time, direction, file, size in events_on(
        trace.file_transfers, location, "row", "time", "direction", "file", "bytes"
    ):
        if row in collective_in_row:
            start, communicator = collective_in_row.pop(row)
            yield from operation(
                row, (min(start, time), time), shared_handle(communicator), direction, COLLECTIVE_IO, size
            )
        else:
            yield from operation(row, (time, time), ids.handle(file), direction, _NO_FLAGS, size)

    for row, (time, communicator) in collective_in_row.items():
        name = trace.path_name(trace.rows.path[row]).lower()
        handle = shared_handle(communicator)
        if "open" in name:
            yield row, ("IoCreateHandle", time, handle, IO_READ_WRITE, _NO_FLAGS, _NO_FLAGS)
        elif "close" in name:
            yield row, ("IoDestroyHandle", time, handle)
        else:  # it moves no data
            yield from operation(row, (time, time), handle, Transfer.FLUSH, COLLECTIVE_IO, 0)
