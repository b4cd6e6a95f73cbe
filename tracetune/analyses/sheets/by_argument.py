"""A profile whose rows are the values of arguments, as in `profile --by arg:file,process`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tracetune.analyses.aggregate.arguments import find_argument, shown_value, values_of_rows
from tracetune.analyses.aggregate.bursts import whole_location
from tracetune.analyses.aggregate.metric import Metric, value_from_sums
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.aggregate.quantities import Quantity, Stretch
from tracetune.analyses.sheets.grouping import ARGUMENT_PREFIX, CODE_KEYS, GROUP_KEYS, LINE_KEY, plain_values
from tracetune.basics.arrays import Array, sums
from tracetune.basics.errors import UsageError
from tracetune.basics.sheet import Sheet
from tracetune.traces.trace import Trace


def profile_by_argument(profile: Profile, metrics: Sequence[Metric], by: Sequence[str]) -> Sheet:
    """Time without one of the arguments has no row. The largest value of the first metric comes first."""
    if LINE_KEY in by:
        raise UsageError("a profile is by line or by argument, but not by both")
    for metric in metrics:
        if not metric.varies_in_time:
            raise UsageError(f"{metric.key} has no value at a moment, so it cannot be grouped by an argument")
    trace = profile.trace
    names = {key: find_argument(trace, key.removeprefix(ARGUMENT_PREFIX)) for key in by if key not in GROUP_KEYS}
    other_keys = [key for key in by if key in GROUP_KEYS]
    quantities = list(dict.fromkeys(quantity for metric in metrics for quantity in metric.quantities))

    pieces = [_sums_on(rows, list(names.values()), other_keys, quantities) for rows in _stretches(profile)]
    keys, examples, amounts = (np.concatenate(parts) for parts in zip(*pieces, strict=True))
    _, first, group = np.unique(keys, axis=0, return_index=True, return_inverse=True)

    def total(quantity: Quantity) -> Array:
        return sums(group.ravel(), amounts[:, quantities.index(quantity)], len(first))

    columns = [value_from_sums(metric, total) * (np.nan if metric.unavailable else 1) for metric in metrics]
    order = np.argsort(-np.nan_to_num(columns[0], nan=-np.inf), kind="stable")
    keys, examples = keys[first[order]], examples[first[order]]
    sheet = Sheet()
    for key in by:
        if key in names:
            column = 2 * list(names).index(key)
            pairs = keys[:, column : column + 2].tolist()
            sheet.add(key, [shown_value(trace, value, int(text)) for value, text in pairs])
        else:
            sheet.columns |= GROUP_KEYS[key].columns(trace, _members(trace, key, examples))
    for metric, values in zip(metrics, columns, strict=True):
        sheet.add(metric.column, plain_values(metric, values[order]), metric.show)
    return sheet


def _stretches(profile: Profile) -> Iterator[Stretch]:
    trace = profile.trace
    for location in np.flatnonzero(profile.sums.locations & (np.diff(trace.row_offsets) > 0)).tolist():
        yield replace(whole_location(trace, location), window=profile.sums.window)


def _members(trace: Trace, key: str, rows: Array) -> Array:
    return trace.rows.path[rows] if key in CODE_KEYS else trace.location_of_row(rows)


def _sums_on(
    rows: Stretch, names: list[int], other_keys: list[str], quantities: list[Quantity]
) -> tuple[Array, Array, Array]:
    """For each combination of keys on one location: the keys, one of its rows, and the sum of each quantity."""
    trace = rows.trace
    is_kept = (rows.edges[1:] >= rows.window.start) & (rows.edges[:-1] <= rows.window.end)
    key_columns = []
    for name in names:
        values = values_of_rows(rows, name)
        is_kept &= ~np.isnan(values.value) | (values.text >= 0)
        key_columns += [np.where(values.text >= 0, 0, values.value), values.text]
    all_rows = np.arange(rows.first, rows.stop)
    key_columns += [GROUP_KEYS[key].group_of_member(trace)[_members(trace, key, all_rows)] for key in other_keys]

    keys, first, group = np.unique(
        np.column_stack(key_columns)[is_kept], axis=0, return_index=True, return_inverse=True
    )
    amounts = [sums(group.ravel(), quantity.by_row(rows)[is_kept], len(keys)) for quantity in quantities]
    return keys, all_rows[is_kept][first], np.column_stack(amounts)
