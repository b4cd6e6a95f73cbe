"""The arguments of calls, for formats that give a call and its arguments together."""

import json
from array import array
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from tracetune.basics.arrays import Array, ranges
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.tables import Arguments

NO_ARGUMENTS = 0
LONGEST_TEXT = 1000
LARGEST_EXACT_NUMBER = 2**53
# While calls are nested, a call's region and its set of arguments travel together in one integer.
REGION_BITS = 32
REGION_MASK = (1 << REGION_BITS) - 1


def with_arguments(region: int, argument_set: int) -> int:
    return region | argument_set << REGION_BITS


def number_or_text(value: Any) -> float | str:
    """A list, an object, and an integer that a float would round, such as an address, become text."""
    if isinstance(value, int | float | Decimal) and -LARGEST_EXACT_NUMBER <= value <= LARGEST_EXACT_NUMBER:
        return float(value)
    text = value if isinstance(value, str) else json.dumps(value, default=float, ensure_ascii=False)
    return text[:LONGEST_TEXT]


class ArgumentColumns(NamedTuple):
    """The arguments of some calls, one call after another."""

    sizes: Array  # how many each call has
    texts: list[str]
    name: Array  # an index into `texts`
    value: Array  # NaN for a text
    text: Array  # an index into `texts`, or -1


class ArgumentSets:
    """Numbers the sets of arguments that a reader meets."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._offsets = array("q", [0, 0])
        self._names = array("i")
        self._values = array("d")
        self._texts = array("i")

    def add(self, arguments: Mapping[str, Any]) -> int:
        """Returns the number of the set."""
        label = self._definitions.label
        for name, given in arguments.items():
            if given is None:
                continue
            value = number_or_text(given)
            self._names.append(label(name))
            self._values.append(np.nan if isinstance(value, str) else value)
            self._texts.append(label(value) if isinstance(value, str) else -1)
        if len(self._names) == self._offsets[-1]:
            return NO_ARGUMENTS
        self._offsets.append(len(self._names))
        return len(self._offsets) - 2

    def add_columns(self, columns: ArgumentColumns) -> Array:
        """Returns the number of each call's set."""
        labels = np.full(len(columns.texts) + 1, -1, np.int32)
        is_used = np.bincount(np.concatenate([columns.name, columns.text[columns.text >= 0]])) > 0
        for index in np.flatnonzero(is_used).tolist():
            labels[index] = self._definitions.label(columns.texts[index])
        has_arguments = columns.sizes > 0
        numbers = np.where(has_arguments, len(self._offsets) - 2 + np.cumsum(has_arguments), NO_ARGUMENTS)
        self._offsets.frombytes((len(self._names) + np.cumsum(columns.sizes[has_arguments])).tobytes())
        self._names.frombytes(labels[columns.name].tobytes())
        self._values.frombytes(columns.value.tobytes())
        self._texts.frombytes(labels[columns.text].tobytes())
        return numbers

    def named_by_arguments(self, calls: Array, choices: Sequence[str]) -> Array:
        """Gives calls a region for each value of an argument. A choice is REGION:ARGUMENT, as in Source:detail."""
        definitions = self._definitions
        arguments = {
            name: definitions.label(argument) for name, _, argument in (each.rpartition(":") for each in choices)
        }
        regions = [index for index, region in enumerate(definitions.regions) if region["name"] in arguments]
        texts = definitions.label_texts()
        renamed = calls.copy()
        for index in np.flatnonzero((calls >= 0) & np.isin(calls & REGION_MASK, regions)).tolist():
            argument_set, region = divmod(int(calls[index]), 1 << REGION_BITS)
            record = definitions.regions[region]
            for entry in range(self._offsets[argument_set], self._offsets[argument_set + 1]):
                if self._names[entry] == arguments[record["name"]]:
                    value = texts[self._texts[entry]] if self._texts[entry] >= 0 else f"{self._values[entry]:.15g}"
                    named = definitions.region(f"{record['name']}: {value}", record["activity"], role=record["role"])
                    renamed[index] = with_arguments(named, argument_set)
        return renamed

    def table(self, location: int, row: Array, time: Array, argument_set: Array) -> Arguments:
        """The arguments of some calls, each with its row, its time and the number of its set."""
        offsets = np.frombuffer(self._offsets, np.int64)
        order = np.lexsort((time, row))
        first = offsets[argument_set[order]]
        stop = offsets[argument_set[order] + 1]
        call = np.repeat(order, stop - first)
        entry = ranges(first, stop)
        return Arguments.of(
            location=np.full(len(call), location),
            row=row[call],
            time=time[call],
            name=np.frombuffer(self._names, np.int32)[entry],
            value=np.frombuffer(self._values)[entry],
            text=np.frombuffer(self._texts, np.int32)[entry],
        )
