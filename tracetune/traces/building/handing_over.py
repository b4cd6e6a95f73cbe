"""Gives the readings that one location took on behalf of another to that one, once the rows of both are known."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tracetune.traces.building.builder import BuiltLocation, ReadingBatch
from tracetune.traces.spill import Spill


def hand_over_readings(locations: Sequence[BuiltLocation], spill_file: Path) -> None:
    recorders = [location for location in locations if location.readings_of_others]
    if not recorders:
        return
    spill = Spill(spill_file)
    for recorder in recorders:
        for (index, counters), batches in recorder.readings_of_others.items():
            time, *values = (np.concatenate([part.load() for part in column]) for column in zip(*batches, strict=True))
            owner = locations[index]
            owns_them = any(not set(counters).isdisjoint(own) for own in owner.readings)
            if owner.rows == 0 or owns_them:
                recorder.ledger.left["readings for a thread that has its own, or no events"] += len(time)
                continue
            # Readings from before or after the thread's life give its first and its last value.
            moments = np.unique(time.clip(owner.first_time, owner.last_time))
            values = [np.interp(moments - time[0], time - time[0], column) for column in values]
            row_times = np.concatenate([batch.time.load() for batch in owner.batches])
            rows = np.maximum(np.searchsorted(row_times, moments) - 1, 0)
            batch = ReadingBatch(spill.put(moments), spill.put(rows), [spill.put(column) for column in values])
            owner.readings[counters].append(batch)
    spill.close()
