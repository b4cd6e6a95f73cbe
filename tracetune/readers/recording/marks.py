"""A thread's marks: the lines of its samples and of its calls, its creation and join, and an adaptation's markers."""

from collections.abc import Mapping, Sequence

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.recording.layout import Record, ThreadStep
from tracetune.readers.recording.records import Records
from tracetune.readers.recording.scanning import sample_indices
from tracetune.readers.recording.symbols import Place
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import CALL_SITE, MARKER, SAMPLED_LINE, THREAD_BEGIN, THREAD_CREATE, THREAD_JOIN
from tracetune.traces.tables import Marks

_MARKS_OF_STEPS = {ThreadStep.CREATE: THREAD_CREATE, ThreadStep.BEGIN: THREAD_BEGIN, ThreadStep.JOIN: THREAD_JOIN}


class MarkWriter:
    def __init__(
        self,
        builder: LocationBuilder,
        definitions: Definitions,
        places: Mapping[int, Place],
        markers: Sequence[tuple[int, str]],
    ) -> None:
        self._builder = builder
        self._label = definitions.label
        self._places = places
        self._pending_markers = list(markers)

    def add(self, batch: Records, time: Array, rows: Array, is_last: bool) -> None:
        pieces = [
            *self._sampled_lines(batch, time, rows),
            *self._call_sites(batch, time, rows),
            *self._thread_steps(batch, time, rows),
            *self._due_markers(time, rows, is_last),
        ]
        if pieces:
            marks = Marks.joined(pieces)
            self._builder.add(marks.take(np.lexsort((marks.time, marks.row))))

    def _sampled_lines(self, batch: Records, time: Array, rows: Array) -> list[Marks]:
        """Marks each sample with the source line that it interrupted."""
        index = sample_indices(batch)
        if len(index) == 0:
            return []
        addresses = batch.take(index).fields(Record.SAMPLE)["address"]
        places = [self._places[address] for address in addresses.tolist()]
        labels = [self._label(place.innermost) if place.innermost else -1 for place in places]
        marks = Marks.of(
            location=self._builder.index,
            row=rows[index],
            time=time[index],
            kind=self._label(SAMPLED_LINE),
            value=[place.innermost_line for place in places],
            value_label=labels,
        )
        return [marks]

    def _call_sites(self, batch: Records, time: Array, rows: Array) -> list[Marks]:
        """Marks waits, transfers and samples in a library with the program's own line that led there."""
        samples = sample_indices(batch)
        addresses = batch.take(samples).fields(Record.SAMPLE)["address"]
        index = np.concatenate([samples, batch.indices_of(Record.CALLERS)])
        if len(index) == 0:
            return []
        of_samples = batch.take(samples).callers(Record.SAMPLE)
        callers = np.concatenate([of_samples, batch.of(Record.CALLERS).callers(Record.CALLERS)])
        lines, labels = self._own_lines(callers)
        innermost = np.argmax(lines > 0, axis=1)
        line = lines[np.arange(len(index)), innermost]
        label = labels[np.arange(len(index)), innermost]

        is_marked = line > 0
        is_marked[: len(samples)] &= self._own_lines(addresses)[0] == 0
        if not is_marked.any():
            return []
        marks = Marks.of(
            location=self._builder.index,
            row=rows[index],
            time=time[index],
            kind=self._label(CALL_SITE),
            value=line,
            value_label=label,
        )
        return [marks.take(is_marked)]

    def _thread_steps(self, batch: Records, time: Array, rows: Array) -> list[Marks]:
        index = batch.indices_of(Record.THREAD)
        if len(index) == 0:
            return []
        steps = batch.take(index)
        kinds = np.array([self._label(_MARKS_OF_STEPS[step]) for step in ThreadStep])
        marks = Marks.of(
            location=self._builder.index,
            row=rows[index],
            time=time[index],
            kind=kinds.take(steps.value, mode="clip"),
            value=steps.fields(Record.THREAD)["number"],
            value_label=-1,
        )
        return [marks]

    def _own_lines(self, addresses: Array) -> tuple[Array, Array]:
        """Returns the line in the program's own source of each address, or 0, and the label of that place."""
        distinct, which = np.unique(addresses, return_inverse=True)
        lines = np.zeros(len(distinct), np.int64)
        labels = np.full(len(distinct), -1)
        for number, address in enumerate(distinct.tolist()):
            place = self._places.get(address)
            if place and place.own_line:
                lines[number] = place.own_line.line
                labels[number] = self._label(f"{place.own_line.file}:{place.own_line.line}")
        which = which.reshape(addresses.shape)
        return lines[which], labels[which]

    def _due_markers(self, time: Array, rows: Array, is_last: bool) -> list[Marks]:
        """Takes the markers up to the end of this batch. The thread's last batch takes all that are left."""
        marks = []
        while self._pending_markers and len(time):
            moment, text = self._pending_markers[0]
            if moment > time[-1] and not is_last:
                break
            del self._pending_markers[0]
            record_before = max(int(np.searchsorted(time, moment, "right")) - 1, 0)
            mark = Marks.of(
                location=self._builder.index,
                row=[rows[record_before]],
                time=np.clip([moment], time[0], time[-1]),
                kind=self._label(MARKER),
                value=0,
                value_label=self._label(text),
            )
            marks.append(mark)
        return marks
