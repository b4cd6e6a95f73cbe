"""Collective calls, from the events at their enters and leaves."""

import numpy as np

from tracetune.basics.arrays import Array, latest_before, occurrence, pick
from tracetune.readers.paraver import extrae
from tracetune.readers.paraver.labels import Labels
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.codes import COLLECTIVE_OPERATIONS, UNKNOWN_OPERATION
from tracetune.traces.spill import Spill
from tracetune.traces.tables import Collectives

_OPERATIONS = {name.lower(): code for code, name in enumerate(COLLECTIVE_OPERATIONS)}


def collectives_of(
    events: Array, thread: int, application: int, communicators: dict[tuple[int, int], int], labels: Labels
) -> Collectives:
    """Each enter with the leave that follows it. Only the root knows that it is the root."""
    begins = np.flatnonzero((events[:-1, 2] != 0) & (events[1:, 2] == 0))
    (time, row, value, sent, received, is_root, number), ends = events[begins].T, events[begins + 1]
    values, of_value = np.unique(value, return_inverse=True)
    names = [
        labels.value_name(extrae.MPI_COLLECTIVE, each) or extrae.MPI_NAMES.get(each, "") for each in values.tolist()
    ]
    names = [name.lower().removeprefix("mpi_") for name in names]
    numbers, of_number = np.unique(number, return_inverse=True)
    return Collectives.of(
        location=thread,
        row=row,
        time=time,
        end_row=ends[:, 1],
        end_time=ends[:, 0],
        operation=np.array([_OPERATIONS.get(name.removeprefix("i"), UNKNOWN_OPERATION) for name in names])[of_value],
        blocking=np.array([not name.startswith("i") for name in names])[of_value],
        communicator=np.array([communicators.get((application, each), -1) for each in numbers.tolist()])[of_number],
        root=np.where(is_root != 0, thread, -1),
        bytes_sent=sent,
        bytes_received=received,
    )


class ThreadCollectives:
    """They wait on disk until every thread has said where it is the root."""

    def __init__(self, builder: LocationBuilder, calls: Collectives, spill: Spill) -> None:
        self.builder = builder
        self.as_root = _identified(calls)[:, calls.root >= 0]
        self.columns = [spill.put(column) for column in vars(calls).values()]
        spill.flush()


def add_with_roots(threads: list[ThreadCollectives]) -> None:
    roots = np.concatenate([thread.as_root for thread in threads], axis=1)
    for thread in threads:
        calls = Collectives(*(column.load() for column in thread.columns))
        *keys, root = np.concatenate([roots[:, np.isin(roots[0], calls.communicator)], _identified(calls)], axis=1)
        calls.root[:] = pick(root, latest_before(keys, np.zeros(len(root)), root >= 0))[len(root) - len(calls) :]
        thread.builder.add(calls)


def _identified(calls: Collectives) -> Array:
    """The k-th call on a communicator is the same operation in all its processes. The last row is the root."""
    return np.array([calls.communicator, calls.operation, occurrence(calls.communicator), calls.root], np.int64)
