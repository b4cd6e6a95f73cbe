"""Adds the calls of a batch to their tracks, as the handlers of complete events, begins and ends would."""

from array import array
from collections.abc import Iterator, Mapping

import numpy as np

from tracetune.basics.arrays import Array, run_starts
from tracetune.readers.chrome.batches import CALL_PHASES, KEY_FIELDS, NO_THREAD_TIME, CallColumns, Key
from tracetune.readers.chrome.clock import Clock
from tracetune.readers.chrome.placing import Tracks
from tracetune.readers.chrome.thread_times import ThreadTimes
from tracetune.readers.common.arguments import NO_ARGUMENTS, REGION_BITS, ArgumentSets
from tracetune.readers.common.spans import or_any_region
from tracetune.readers.common.tracks import Track
from tracetune.traces.codes import BuiltIn

_COMPLETE, _BEGIN, _END = range(len(CALL_PHASES))
_Place = tuple[int, int, int]  # the phase, the number of the track, and the region
_UNKNOWN = -1  # as the phase of a key whose place has yet to be found


class CallAdder:
    def __init__(
        self, tracks: Tracks, clock: Clock, arguments: ArgumentSets, thread_times: Mapping[Track, ThreadTimes]
    ) -> None:
        self._tracks = tracks
        self._clock = clock
        self._arguments = arguments
        self._thread_times = thread_times
        self._keys: list[Key] = []
        self._places = np.zeros((0, 3), np.int64)  # by key
        self._numbered_tracks: list[Track] = []
        self._number_of_track: dict[Track, int] = {}

    def forget_places(self) -> None:
        self._places[:] = _UNKNOWN

    def learn_keys(self, calls: CallColumns) -> None:
        self._keys[calls.known_key_count :] = calls.new_keys
        if len(self._places) < len(self._keys):
            self._places = np.resize(self._places, (2 * len(self._keys), 3))
        self._places[calls.known_key_count : len(self._keys)] = _UNKNOWN

    def add(self, calls: CallColumns) -> dict[str, int]:
        """Returns how many events of each phase there were."""
        phase, track, region = self._places_of(calls.key).T
        is_complete = phase == _COMPLETE
        is_end = phase == _END
        start = self._clock.times(calls.start)
        end = self._clock.times(np.where(is_complete, calls.end, calls.start))
        argument_set = self._arguments.add_columns(calls.arguments)
        call = np.where(is_end, region, region | argument_set << REGION_BITS)

        def rows_by_track(is_chosen: Array, *columns: Array) -> Iterator[tuple[Track, Array]]:
            events = np.flatnonzero(is_chosen)
            if len(events) == 0:
                return
            events = events[np.argsort(track[events], kind="stable")]
            firsts = np.flatnonzero(run_starts(track[events]))
            pieces = np.split(np.column_stack([column[events] for column in columns]), firsts[1:])
            for number, rows in zip(track[events[firsts]].tolist(), pieces, strict=True):
                yield self._numbered_tracks[number], rows

        for owner, rows in rows_by_track(is_complete, start, end, call):
            _extend(owner.spans, rows)
            owner.records += len(rows)
        for owner, rows in rows_by_track(~is_complete, start, ~is_end, call):
            _extend(owner.edges, rows)
            owner.records += len(rows)
        for owner, rows in rows_by_track(is_end & (argument_set != NO_ARGUMENTS), start, argument_set):
            _extend(owner.late_arguments, rows)

        cpu_start, cpu_length = calls.thread_start, calls.thread_length
        has_start = cpu_start != NO_THREAD_TIME
        has_length = is_complete & (cpu_length != NO_THREAD_TIME)
        for owner, rows in rows_by_track(has_length & ~has_start, start, end, cpu_length):
            _extend(self._thread_times[owner].spans, rows)
        for owner, rows in rows_by_track(has_length & has_start, start, cpu_start, end, cpu_start + cpu_length):
            _extend(self._thread_times[owner].readings, rows)
        for owner, rows in rows_by_track(~is_complete & has_start, start, cpu_start):
            _extend(self._thread_times[owner].readings, rows)
        return dict(zip(CALL_PHASES, np.bincount(phase, minlength=len(CALL_PHASES)).tolist(), strict=True))

    def _places_of(self, key: Array) -> Array:
        unknown = np.unique(key[self._places[key, 0] == _UNKNOWN])
        # An end can only name a region that a begin has defined, so the ends come last.
        for number in sorted(unknown.tolist(), key=lambda number: self._keys[number][0] == "E"):
            self._places[number] = self._place_of(self._keys[number])
        places: Array = self._places[key]
        is_undefined = self._places[unknown, -1] == or_any_region(BuiltIn.UNDEFINED)
        self._places[unknown[is_undefined]] = _UNKNOWN  # a later batch may define it
        return places

    def _place_of(self, key: Key) -> _Place:
        event = dict(zip(KEY_FIELDS, key, strict=True))
        phase = CALL_PHASES.index(event["ph"])
        track = self._tracks.of_thread(event)
        track.records -= 1  # this is no event yet
        if track not in self._number_of_track:
            self._number_of_track[track] = len(self._numbered_tracks)
            self._numbered_tracks.append(track)
        region = self._tracks.ended_region(event) if phase == _END else self._tracks.region(event, track)
        return phase, self._number_of_track[track], region


def _extend(flat: "array[int]", rows: Array) -> None:
    flat.frombytes(rows.astype(np.int64, copy=False).tobytes())
