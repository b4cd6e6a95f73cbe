"""Feeds one location's batches of records to the builder."""

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.otf2.callbacks import Batch
from tracetune.readers.otf2.catalogue import Catalogue
from tracetune.readers.otf2.metrics import LocationMetrics
from tracetune.readers.otf2.records import KIND
from tracetune.readers.otf2.side_tables import Records, side_tables
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.codes import IMPLICIT_TASK, Op

_OPS = {
    "Enter": Op.ENTER,
    "Leave": Op.LEAVE,
    "BufferFlush": Op.FLUSH,
    "ThreadFork": Op.FORK,
    "ThreadJoin": Op.JOIN,
    "OmpFork": Op.FORK,
    "OmpJoin": Op.JOIN,
    "ThreadTeamBegin": Op.TEAM_BEGIN,
    "ThreadTeamEnd": Op.TEAM_END,
    "ThreadTaskCreate": Op.TASK_CREATE,
    "ThreadTaskSwitch": Op.TASK_SWITCH,
    "ThreadTaskComplete": Op.TASK_COMPLETE,
    "OmpTaskCreate": Op.TASK_CREATE,
    "OmpTaskSwitch": Op.TASK_SWITCH,
    "OmpTaskComplete": Op.TASK_COMPLETE,
    "CallingContextEnter": Op.ENTER_CONTEXT,
    "CallingContextLeave": Op.LEAVE_CONTEXT,
    "CallingContextSample": Op.SAMPLE,
}
_OP_OF_KIND = np.array([_OPS.get(name, Op.NONE) for name in KIND], np.uint8)
_CONTEXT_RECORDS = ("CallingContextEnter", "CallingContextLeave", "CallingContextSample")


class LocationEvents:
    def __init__(self, catalogue: Catalogue, builder: LocationBuilder) -> None:
        self.count = 0
        self._catalogue = catalogue
        self._builder = builder
        self._metrics = LocationMetrics(catalogue.metrics, builder)
        self._kept: list[Records] = []

    def add(self, batch: Batch) -> None:
        op, subject = _OP_OF_KIND.take(batch.kind), self._catalogue.regions(batch.arguments[0])
        rare = np.flatnonzero(batch.kind > KIND["Metric"])
        records = Records(batch.kind[rare], rare + self.count, rare, rare, batch.arguments[:, rare])
        if np.any(op[rare]):
            subject[rare] = self._subjects(records)
        row_of_event = self._builder.feed(batch.time, op, subject)
        records = Records(records.kind, records.position, batch.time[rare], row_of_event[rare], records.arguments)
        self._kept.append(records.take(np.flatnonzero((op[rare] == Op.NONE) | (op[rare] == Op.FLUSH))))
        readings = np.flatnonzero(batch.kind == KIND["Metric"])
        if len(readings):
            self._metrics.add(batch, readings, row_of_event)
        self.count += len(batch.kind)

    def finish(self) -> None:
        """Requests may complete many batches after they were made, so the tables wait until now."""
        if not self._kept:
            return
        columns = zip(*(vars(records).values() for records in self._kept), strict=True)
        records = Records(*(np.concatenate(pieces, axis=-1) for pieces in columns))
        for table in side_tables(records, self._builder.index, self._catalogue):
            self._builder.add(table)

    def _subjects(self, records: Records) -> Array:
        first, second, third = records.arguments[:3]
        # A task is known by its team, its creating thread and its generation; generation 0 is the implicit task.
        task = np.where(third == 0, IMPLICIT_TASK, (first & 0x7FFF) << 48 | (second & 0xFFFF) << 32 | third)
        cases = [
            (("ThreadFork",), second),
            (("ThreadJoin", "OmpJoin"), 0),
            (("ThreadTeamBegin", "ThreadTeamEnd"), self._catalogue.communicators.of_team(first)),
            (("ThreadTaskCreate", "ThreadTaskSwitch", "ThreadTaskComplete"), task),
            (("OmpTaskSwitch",), np.where(first == 0, IMPLICIT_TASK, first)),
            (_CONTEXT_RECORDS, self._catalogue.contexts(first)),
        ]
        return np.select([records.are(*names) for names, _ in cases], [value for _, value in cases], first)
