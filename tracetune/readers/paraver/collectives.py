"""Builds the table of collective calls from the events at their enters and leaves."""

import numpy as np

from tracetune.basics.arrays import Array, latest_before, occurrence, pick
from tracetune.readers.paraver import extrae
from tracetune.readers.paraver.labels import Labels
from tracetune.readers.paraver.system import CommunicatorIndices
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.codes import COLLECTIVE_OPERATIONS, UNKNOWN_OPERATION
from tracetune.traces.spill import Spill
from tracetune.traces.tables import Collectives

# A collective event has these three columns, and then one for each of Extrae's COLLECTIVE_FACTS. Its value says which
# call is entered, and is 0 at a leave.
_TIME, _ROW, _VALUE = range(3)
COLLECTIVE_EVENT_COLUMNS = 3 + len(extrae.COLLECTIVE_FACTS)

_OPERATIONS = {name.lower(): code for code, name in enumerate(COLLECTIVE_OPERATIONS)}


def collectives_of(
    events: Array, thread: int, application: int, communicators: CommunicatorIndices, labels: Labels
) -> Collectives:
    """Returns a thread's collective calls, by pairing each enter with the leave that follows it.

    Only the root's own event says that it is the root, so the other calls have the root -1 until `add_with_roots`.
    """
    is_leave = events[:, _VALUE] == 0
    enters = np.flatnonzero(~is_leave[:-1] & is_leave[1:])
    time, row, value, bytes_sent, bytes_received, is_root, communicator_id = events[enters].T
    leaves = events[enters + 1]

    # Names and communicators are looked up once for each distinct number.
    values, value_of_call = np.unique(value, return_inverse=True)
    names = [_operation_name(distinct_value, labels) for distinct_value in values.tolist()]
    operations = np.array([_OPERATIONS.get(name.removeprefix("i"), UNKNOWN_OPERATION) for name in names])
    is_blocking = np.array([not name.startswith("i") for name in names])
    ids, id_of_call = np.unique(communicator_id, return_inverse=True)
    indices = np.array([communicators.get((application, distinct_id), -1) for distinct_id in ids.tolist()])
    return Collectives.of(
        location=thread,
        row=row,
        time=time,
        end_row=leaves[:, _ROW],
        end_time=leaves[:, _TIME],
        operation=operations[value_of_call],
        blocking=is_blocking[value_of_call],
        communicator=indices[id_of_call],
        root=np.where(is_root != 0, thread, -1),
        bytes_sent=bytes_sent,
        bytes_received=bytes_received,
    )


def _operation_name(value: int, labels: Labels) -> str:
    """Returns a name such as "bcast" or "iallreduce"."""
    name = labels.value_name(extrae.MPI_COLLECTIVE, value) or extrae.MPI_NAMES.get(value, "")
    return name.lower().removeprefix("mpi_")


class ThreadCollectives:
    """Keeps a thread's collective calls on disk until all threads have been read and every root is known."""

    def __init__(self, builder: LocationBuilder, calls: Collectives, spill: Spill) -> None:
        self.builder = builder
        self.calls_as_root = _keys_and_roots(calls)[:, calls.root >= 0]
        self._columns = [spill.put(column) for column in vars(calls).values()]
        spill.flush()

    def load(self) -> Collectives:
        return Collectives(*(column.load() for column in self._columns))


def add_with_roots(threads: list[ThreadCollectives]) -> None:
    """Gives each call the root that another thread has stated for it, and adds the calls to their builders."""
    all_root_calls = np.concatenate([thread.calls_as_root for thread in threads], axis=1)
    communicator_of_root_call = all_root_calls[0]
    for thread in threads:
        calls = thread.load()
        root_calls = all_root_calls[:, np.isin(communicator_of_root_call, calls.communicator)]
        # The roots' calls are put before this thread's, and each call looks for one with its keys that has a root.
        *keys, root = np.concatenate([root_calls, _keys_and_roots(calls)], axis=1)
        call_with_root = latest_before(keys, np.zeros(len(root)), root >= 0)
        calls.root[:] = pick(root, call_with_root)[root_calls.shape[1] :]
        thread.builder.add(calls)


def _keys_and_roots(calls: Collectives) -> Array:
    """Returns three rows that identify each call across processes, and a fourth row with its root.

    This works because the k-th call on a communicator is the same operation in all of its processes.
    """
    number_on_communicator = occurrence(calls.communicator)
    return np.array([calls.communicator, calls.operation, number_on_communicator, calls.root], np.int64)
