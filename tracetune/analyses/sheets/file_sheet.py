"""The table of files: how much is read and written, how fast, and in what sizes."""

from functools import partial

import numpy as np

from tracetune.analyses.aggregate.sites import sites_around
from tracetune.analyses.contents.call_kinds import paths_in
from tracetune.analyses.contents.records import FILE_ACTIVITIES
from tracetune.analyses.selection.selection import Scope
from tracetune.basics.arrays import Array, largest_of_each, sums
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.traces.codes import Transfer
from tracetune.traces.tables import FileTransfers
from tracetune.traces.trace import Trace

_SIZE_CLASSES = {"calls_under_4k": 4 << 10, "calls_under_1m": 1 << 20, "calls_from_1m": np.inf}
_show_bytes = partial(show, unit=Unit.BYTES)


def files(trace: Trace, scope: Scope) -> Sheet:
    """A row for each file and direction, the most time first. The bandwidth is that of one call, not of all ranks."""
    transfers = trace.file_transfers
    start, end = scope.window_in(trace).bounds(trace)
    is_in_scope = (transfers.time >= start) & (transfers.time < end) & scope.location_mask(trace)[transfers.location]
    transfers = transfers.take(is_in_scope & (transfers.direction != Transfer.FLUSH))
    keys, group = np.unique(np.column_stack([transfers.file, transfers.direction]), axis=0, return_inverse=True)
    group = group.ravel()

    def total(amounts: Array) -> Array:
        return sums(group, amounts, len(keys))

    seconds_of_entry = _seconds(trace, transfers)
    seconds, size, calls = total(seconds_of_entry), total(transfers.bytes), total(transfers.calls)
    timed_size = total(transfers.bytes * (seconds_of_entry > 0))
    order = np.lexsort((-size, -seconds))
    sheet = Sheet()
    sheet.add("file", [trace.labels.text[file] for file in keys[order, 0].tolist()])
    sheet.add("direction", [Transfer(direction).name.lower() for direction in keys[order, 1].tolist()])
    sheet.add("bytes", size[order].astype(int).tolist(), _show_bytes)
    sheet.add("time", np.where(seconds > 0, seconds, np.nan)[order].tolist(), partial(show, unit=Unit.SECONDS))
    bandwidth = timed_size / np.where(seconds > 0, seconds, np.nan)
    sheet.add("bytes_per_s", bandwidth[order].tolist(), _show_bandwidth)
    sheet.add("calls", calls[order].astype(int).tolist(), "{:,}".format)
    sheet.add("mean_bytes", (size / np.maximum(calls, 1))[order].tolist(), _show_bytes)
    size_class = np.searchsorted(
        list(_SIZE_CLASSES.values()), transfers.bytes / np.maximum(transfers.calls, 1), "right"
    )
    for index, key in enumerate(_SIZE_CLASSES):
        sheet.add(key, total(transfers.calls * (size_class == index))[order].astype(int).tolist(), "{:,}".format)
    main_path = trace.rows.path[transfers.row[largest_of_each(group, transfers.bytes)]]
    sheet.add("callpath", ["/".join(trace.path_names(path)) for path in main_path[order].tolist()])
    if len(trace.file_transfers) == 0:
        sheet.unavailable["bytes"] = "no file I/O records in this trace"
    return sheet


def _show_bandwidth(value: float | None) -> str:
    return _show_bytes(value) + ("/s" if value else "")


def _seconds(trace: Trace, transfers: FileTransfers) -> Array:
    """The transfers of one call share its time. An entry that sums many calls has no call around it, and so no time."""
    is_file_call = paths_in(trace, FILE_ACTIVITIES)
    calls = sites_around(trace, transfers.location, transfers.row, is_file_call)
    _, call, sharing = np.unique(calls.row, return_inverse=True, return_counts=True)
    is_timed = is_file_call[calls.path] & (transfers.calls == 1)
    seconds: Array = (calls.end - calls.start) * is_timed / sharing[call] / trace.header.ticks_per_second
    return seconds
