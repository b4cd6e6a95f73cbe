"""Feeds events to the builder: those of one location a batch at a time, or those of a bundle at once."""

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.otf2.attributes import PARAMETER_RECORDS
from tracetune.readers.otf2.callbacks import Batch
from tracetune.readers.otf2.catalogue import Catalogue
from tracetune.readers.otf2.event_records import KIND, Records, argument_index
from tracetune.readers.otf2.metrics import LocationMetrics, are_plain_readings
from tracetune.readers.otf2.side_tables import side_tables
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.codes import IMPLICIT_TASK, LocationKind, Op
from tracetune.traces.tables import Arguments

# The records that act on the call stack.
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
_NAME_OF_KIND = list(KIND)
_UNUSED_RECORDS = ("Unknown", "ProgramBegin")
_MEASUREMENT_OFF = 2
_COPY_ENDS = (KIND["RmaOpCompleteBlocking"], KIND["RmaOpCompleteNonBlocking"])


def can_be_bundled(catalogue: Catalogue, location: int) -> bool:
    """Grids, context switches and a stream's copies are followed one location at a time."""
    is_stream = catalogue.definitions.locations[location]["kind"] == LocationKind.ACCELERATOR
    return not (is_stream or catalogue.switches or catalogue.topologies.has_grids)


def is_plain(catalogue: Catalogue, batch: Batch) -> bool:
    """Whether nothing in these events has to be followed, or reported, one location at a time."""
    modes = batch.arguments[argument_index("MeasurementOnOff", "mode"), batch.kind == KIND["MeasurementOnOff"]]
    return _MEASUREMENT_OFF not in modes and are_plain_readings(catalogue.metrics, batch)


class LocationEvents:
    def __init__(self, catalogue: Catalogue, builder: LocationBuilder) -> None:
        self.count = 0
        self._last_time = 0
        self._last_call = 0
        self._catalogue = catalogue
        self._builder = builder
        self._metrics = LocationMetrics(catalogue.metrics, builder)
        self._side_records: list[Records] = []
        self._is_stream = catalogue.definitions.locations[builder.index]["kind"] == LocationKind.ACCELERATOR
        self._open_copy: int | None = None  # its region
        self._is_paused = False

    def add(self, batch: Batch) -> None:
        # Nearly all events are enters, leaves and metrics. So every event first gets a region as its subject, and
        # only the rare ones are then looked at by kind.
        op = _OP_OF_KIND.take(batch.kind)
        subject = self._catalogue.regions(batch.arguments[0])
        is_rare = batch.kind > KIND["Metric"]
        topologies = self._catalogue.topologies
        if topologies.has_grids:
            is_rare |= (batch.kind == KIND["Enter"]) & topologies.is_of_interest[subject]
        rare = np.flatnonzero(is_rare)
        rare_op = op[rare]
        rare_records = Records(
            location=self._builder.location_of(rare),
            kind=batch.kind[rare],
            position=self.count + rare,
            time=batch.time[rare],
            row=np.empty(len(rare), np.int64),  # filled in below
            arguments=batch.arguments[:, rare],
            call=self._calls_around(batch, subject, rare),
        )
        if np.any(rare_op):
            subject[rare] = np.where(rare_op == Op.ENTER, subject[rare], self._subjects(rare_records))
            if self._catalogue.switches:
                self._catalogue.switches.rewrite(self._builder.index, op, subject)

        self._count_kinds(batch, rare_records)
        self._make_calls_of_pauses(rare_records, rare, op, subject)
        if len(batch.attributes):
            op[self._catalogue.attributes.sampled_enters(batch)] = Op.PUSH
        if self._is_stream:
            self._make_calls_of_copies(batch, op, subject)

        row_of_event = self._builder.feed(batch.time, op, subject)
        rare_records.row[:] = row_of_event[rare]
        self._add_arguments(batch, row_of_event, rare_records)
        is_side_record = (rare_op == Op.NONE) | (rare_op == Op.FLUSH) | (rare_op == Op.ENTER)  # some are regions too
        if self._catalogue.sampled_line_label is not None:
            is_side_record |= rare_op == Op.SAMPLE
        self._side_records.append(rare_records.take(is_side_record))

        metric_events = np.flatnonzero(batch.kind == KIND["Metric"])
        if len(metric_events):
            self._metrics.add(batch, metric_events, row_of_event)
        self.count += len(batch)
        if len(batch):
            self._last_time = int(batch.time[-1])

    def finish(self) -> None:
        """Adds the side tables. They wait until now because a request may complete many batches after it was made."""
        if not self._side_records:
            return
        if self._is_paused:
            leave = np.array([Op.LEAVE], np.uint8)
            self._builder.feed(np.array([self._last_time]), leave, np.array([self._catalogue.paused_region]), records=0)
        if self._catalogue.switches and self.count:
            self._catalogue.switches.end(self._builder, self._last_time)
        records = Records.concatenate(self._side_records)
        for table in side_tables(records, self._catalogue):
            self._builder.add(table)

    def _count_kinds(self, batch: Batch, rare_records: Records) -> None:
        counts = np.bincount(rare_records.kind, minlength=len(KIND))
        for name in ("Enter", "Leave", "Metric"):  # counting these few is faster than a bincount of all
            counts[KIND[name]] = np.count_nonzero(batch.kind == KIND[name])
        ledger = self._builder.ledger
        for kind in np.flatnonzero(counts).tolist():
            name = _NAME_OF_KIND[kind]
            (ledger.left if name in _UNUSED_RECORDS else ledger.used)[f"{name} records"] += int(counts[kind])

    def _make_calls_of_pauses(self, rare_records: Records, rare: Array, op: Array, subject: Array) -> None:
        is_switch = rare_records.are("MeasurementOnOff")
        modes = rare_records.argument("MeasurementOnOff", "mode")[is_switch]
        for event, mode in zip(rare[is_switch].tolist(), modes.tolist(), strict=True):
            if (mode == _MEASUREMENT_OFF) != self._is_paused:
                self._is_paused = not self._is_paused
                op[event] = Op.ENTER if self._is_paused else Op.LEAVE
                subject[event] = self._catalogue.paused_region

    def _add_arguments(self, batch: Batch, row_of_event: Array, rare_records: Records) -> None:
        attributes = self._catalogue.attributes
        parameters = rare_records.named(*PARAMETER_RECORDS)
        pieces = [attributes.of_parameters(parameters)] if len(parameters) else []
        if len(batch.attributes):
            pieces.append(attributes.of_batch(batch, row_of_event, self._builder.location_of))
        if pieces:
            arguments = Arguments.joined(pieces)
            self._builder.add(arguments.take(np.lexsort((arguments.time, arguments.row, arguments.location))))

    def _make_calls_of_copies(self, batch: Batch, op: Array, subject: Array) -> None:
        regions = {KIND[record]: region for record, region in self._catalogue.copy_regions.items()}
        for event in np.flatnonzero(np.isin(batch.kind, [*regions, *_COPY_ENDS])).tolist():
            region = regions.get(int(batch.kind[event]))
            if region is not None and self._open_copy is None:
                op[event] = Op.ENTER
                subject[event] = self._open_copy = region
            elif region is None and self._open_copy is not None:
                op[event] = Op.LEAVE
                subject[event] = self._open_copy
                self._open_copy = None

    def _calls_around(self, batch: Batch, region: Array, events: Array) -> Array:
        """Some records mean nothing without the name of their call, which is the last that was entered."""
        if not (self._catalogue.communicators.has_windows or self._catalogue.topologies.has_grids):
            return np.zeros(len(events), np.int32)
        enters = np.flatnonzero(batch.kind == KIND["Enter"])
        regions = np.append(self._last_call, region[enters]).astype(np.int32)
        self._last_call = int(regions[-1])
        return regions[np.searchsorted(enters, events, "right")]

    def _subjects(self, records: Records) -> Array:
        """Returns what each event's op acts on. Unless a case below says otherwise, that is its first argument."""
        team = self._catalogue.communicators.of_team(records.argument("ThreadTeamBegin", "team"))
        context = self._catalogue.contexts(records.argument("CallingContextEnter", "context"))
        omp_task = records.argument("OmpTaskSwitch", "task")
        subject_of_kinds: dict[tuple[str, ...], Array] = {
            ("ThreadFork",): records.argument("ThreadFork", "thread_count"),
            ("ThreadJoin", "OmpJoin"): np.zeros(len(records), np.int64),
            ("ThreadTeamBegin", "ThreadTeamEnd"): team,
            ("ThreadTaskCreate", "ThreadTaskSwitch", "ThreadTaskComplete"): _task_ids(records),
            ("OmpTaskSwitch",): np.where(omp_task == 0, IMPLICIT_TASK, omp_task),
            ("CallingContextEnter", "CallingContextLeave", "CallingContextSample"): context,
        }
        conditions = [records.are(*kinds) for kinds in subject_of_kinds]
        return np.select(conditions, list(subject_of_kinds.values()), default=records.arguments[0])


def _task_ids(records: Records) -> Array:
    """OTF2 knows a task by three numbers, which are packed into one here. Generation 0 is the implicit task."""
    team = records.argument("ThreadTaskCreate", "team")
    creator = records.argument("ThreadTaskCreate", "creator")
    generation = records.argument("ThreadTaskCreate", "generation")
    packed = (team & 0x7FFF) << 48 | (creator & 0xFFFF) << 32 | generation
    return np.where(generation == 0, IMPLICIT_TASK, packed)
