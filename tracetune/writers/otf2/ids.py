"""The ids by which an archive's events refer to its definitions. They are the trace's own indices wherever possible."""

from typing import Any

import numpy as np

from tracetune.basics.arrays import find_equal
from tracetune.traces.codes import Activity, OtherCollective
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import readings_of, series_read_together
from tracetune.writers.otf2.communicators import ArchiveCommunicators

# The NAME of a function OTF2_EvtWriter_NAME, the time, and then the function's other arguments.
Event = tuple[Any, ...]
EventInRow = tuple[int, Event]

_TYPE_UINT64 = 4
_TYPE_DOUBLE = 10


class ArchiveIds:
    def __init__(self, trace: Trace) -> None:
        # The labels come first, so that a label's index is also the id of its string.
        self.strings = list(trace.labels.text)
        self._string_ids = {text: index for index, text in enumerate(self.strings)}
        self.program_name = self.string(trace.name)

        # The processes that have locations are numbered without gaps. That number is their rank in the whole run.
        self.processes, self.masters, self.world_rank = np.unique(
            trace.locations.process, return_index=True, return_inverse=True
        )
        # OTF2 cannot mark a service thread, and its readers would count it as one of the program's.
        self.locations = np.flatnonzero(~trace.locations.service)
        self.communicators = ArchiveCommunicators(trace, self.locations, self.masters, self.world_rank)
        # Scalasca reads no calling contexts, so a parallel program's samples become enters and leaves.
        is_parallel = Activity.MPI in trace.activities or len(trace.teams) > 0 or len(trace.locks) > 0
        self.has_contexts = trace.header.sampled and not is_parallel

        self.metric_classes = _metric_classes(trace)
        self.is_integer = _integer_counters(trace)
        self.attributes: dict[tuple[int, int], int] = {}
        self.parameters: dict[tuple[int, bool], int] = {}
        self.handles: dict[tuple[int, int], int] = {}
        self.locks = {lock: number for number, lock in enumerate(np.unique(trace.locks.lock).tolist())}
        self.shared_files = _names_of_shared_files(trace)

    def string(self, text: str) -> int:
        if text not in self._string_ids:
            self._string_ids[text] = len(self.strings)
            self.strings.append(text)
        return self._string_ids[text]

    def value_type(self, counter: int) -> int:
        return _TYPE_UINT64 if self.is_integer[counter] else _TYPE_DOUBLE

    def attribute(self, name: int, value_type: int) -> int:
        return self.attributes.setdefault((name, value_type), len(self.attributes))

    def parameter(self, name: int, is_text: bool) -> int:
        return self.parameters.setdefault((name, is_text), len(self.parameters))

    def handle(self, file: int, communicator: int = -1) -> int:
        """`file` is the label of its name. A file that ranks share has a handle for each time it is opened."""
        return self.handles.setdefault((file, communicator), len(self.handles))


def _metric_classes(trace: Trace) -> dict[tuple[int, ...], int]:
    """An id for each set of counters that are read together."""
    classes: dict[tuple[int, ...], int] = {}
    for location in range(len(trace.locations)):
        for group in series_read_together(trace, location):
            counters = tuple(trace.series.counter[group].tolist())
            classes.setdefault(counters, len(classes))
    return classes


def _integer_counters(trace: Trace) -> list[bool]:
    """For each counter, whether all its values can be written as unsigned integers."""
    is_integer = [True] * len(trace.counters)
    for series, counter in enumerate(trace.series.counter.tolist()):
        values = readings_of(trace, series).value
        if not np.all((values % 1 == 0) & (values >= 0) & (values < 2.0**63)):
            is_integer[counter] = False
    return is_integer


def _names_of_shared_files(trace: Trace) -> dict[int, int]:
    """By the file's communicator, the label of its name, as far as a collective transfer tells it."""
    calls = trace.collectives.take(trace.collectives.operation == OtherCollective.FILE)
    transfer = find_equal([trace.file_transfers.row], [calls.row])
    names = trace.file_transfers.file[transfer[transfer >= 0]]
    return dict(zip(calls.communicator[transfer >= 0].tolist(), names.tolist(), strict=True))
