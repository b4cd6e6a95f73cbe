"""The ids by which an archive's events refer to its definitions. They are the trace's own indices wherever possible."""

import numpy as np

from tracetune.readers.otf2.library import UNDEFINED_32
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import members_of_communicators, readings_of, series_read_together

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
        # One communicator of all processes follows the trace's own, for the messages that have none.
        self._world = len(trace.communicators)
        self.members = [members[members >= 0] for members in members_of_communicators(trace)]
        self.members.append(self.masters)
        self._ranks: dict[int, dict[int, int]] = {}  # by communicator, and then by world rank

        self.metric_classes = _metric_classes(trace)
        self.is_integer = _integer_counters(trace)
        self.parameters = _parameters(trace)
        file_labels = np.unique(trace.file_transfers.file).tolist()
        self.files = {label: index for index, label in enumerate(file_labels)}

    def string(self, text: str) -> int:
        if text not in self._string_ids:
            self._string_ids[text] = len(self.strings)
            self.strings.append(text)
        return self._string_ids[text]

    def value_type(self, counter: int) -> int:
        return _TYPE_UINT64 if self.is_integer[counter] else _TYPE_DOUBLE

    def address(self, communicator: int, peer: int) -> tuple[int, int]:
        """The rank of the location `peer`, and the communicator in which it has that rank."""
        if communicator < 0:
            communicator = self._world
        if peer < 0:
            return UNDEFINED_32, communicator
        if communicator not in self._ranks:
            world_ranks = self.world_rank[self.members[communicator]].tolist()
            self._ranks[communicator] = {world_rank: rank for rank, world_rank in enumerate(world_ranks)}
        return self._ranks[communicator].get(self.world_rank[peer], 0), communicator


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


def _parameters(trace: Trace) -> dict[tuple[int, bool], int]:
    """Marks become parameters. Each kind of mark gets one id for its values that are text, and one for its numbers."""
    is_text = trace.marks.value_label >= 0
    kinds = set(zip(trace.marks.kind.tolist(), is_text.tolist(), strict=True))
    return {kind: index for index, kind in enumerate(sorted(kinds))}
