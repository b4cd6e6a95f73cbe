"""Turns attributes and parameters into the arguments of calls."""

from collections.abc import Callable

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.common.arguments import LONGEST_TEXT
from tracetune.readers.otf2.callbacks import Batch
from tracetune.readers.otf2.definition_records import Attribute, Location, Parameter, Region, SourceCodeLocation, String
from tracetune.readers.otf2.event_records import KIND, Records
from tracetune.readers.otf2.global_definitions import GlobalDefinitions
from tracetune.readers.otf2.ids import IdMap
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.tables import Arguments

PARAMETER_RECORDS = ("ParameterString", "ParameterInt", "ParameterUnsignedInt")
SAMPLED_ATTRIBUTE = "tracetune::sampled"  # on an Enter of our own export that only a sample has seen
UINT8_TYPE = 1
DOUBLE_TYPE = 10
STRING_TYPE = 11
_LOCATION_TYPE = 13
_REGION_TYPE = 14
_SOURCE_LINE_TYPE = 20
# By OTF2's code of the type. Any other is the id of a definition.
_NUMBER_TYPES = dict(enumerate(["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f4", "f8"], start=1))
_LOW_32_BITS = 0xFFFFFFFF
_LEAVES = [KIND["Leave"], KIND["CallingContextLeave"]]


class Attributes:
    def __init__(self, records: GlobalDefinitions, definitions: Definitions) -> None:
        self.are_defined = bool(records.all(Attribute))
        text = records.text
        self._sampled_ids = [record.id for record in records.all(Attribute) if text(record.name) == SAMPLED_ATTRIBUTE]
        no_name = definitions.label("")

        def labels(texts: dict[int, str], unknown: int = -1) -> IdMap:
            return IdMap({id_: definitions.label(text[:LONGEST_TEXT]) for id_, text in texts.items()}, unknown)

        self._names = labels({record.id: text(record.name) for record in records.all(Attribute)}, no_name)
        self.parameter_names = labels({record.id: text(record.name) for record in records.all(Parameter)}, no_name)

        # Events must not change the definitions, so every text that one could name gets its label now.
        types = {record.type for record in records.all(Attribute)}
        if records.all(Parameter):
            types.add(STRING_TYPE)
        texts_of_type: dict[int, Callable[[], dict[int, str]]] = {
            STRING_TYPE: lambda: {string.id: text(string.id) for string in records.all(String)},
            _LOCATION_TYPE: lambda: {location.id: text(location.name) for location in records.all(Location)},
            _REGION_TYPE: lambda: {region.id: text(region.name) for region in records.all(Region)},
            _SOURCE_LINE_TYPE: lambda: {
                place.id: f"{text(place.file)}:{place.line}" for place in records.all(SourceCodeLocation)
            },
        }
        self._texts = {type_: labels(texts() if type_ in types else {}) for type_, texts in texts_of_type.items()}
        self.strings = self._texts[STRING_TYPE]

    def sampled_enters(self, batch: Batch) -> Array:
        events = batch.attributes[self._says_sampled(batch), 0]
        enters: Array = events[batch.kind[events] == KIND["Enter"]]
        return enters

    def _says_sampled(self, batch: Batch) -> Array:
        return np.isin(batch.attributes[:, 1] & _LOW_32_BITS, self._sampled_ids)

    def of_batch(self, batch: Batch, row_of_event: Array, location_of: Callable[[Array], Array]) -> Arguments:
        event, attribute, types, raw = batch.attributes[~self._says_sampled(batch)].T.copy()
        types &= 0xFF
        value = np.empty(len(event))
        text = np.full(len(event), -1)
        for type_ in np.unique(types).tolist():
            is_of_type = types == type_
            number_type = _NUMBER_TYPES.get(type_, "u8" if type_ == _LOCATION_TYPE else "u4")
            # Each value lies at the start of its 64-bit word.
            numbers = raw[is_of_type].view(number_type)[:: 8 // np.dtype(number_type).itemsize]
            value[is_of_type] = numbers
            if type_ in self._texts:
                text[is_of_type] = self._texts[type_](numbers.astype(np.uint64))
        # A leave begins the caller's next row, but its attributes are those of the call that ends.
        row = np.maximum(row_of_event[event] - np.isin(batch.kind[event], _LEAVES), 0)
        return Arguments.of(
            location=location_of(event),
            row=row,
            time=batch.time[event],
            name=self._names(attribute & _LOW_32_BITS),
            value=np.where(text >= 0, np.nan, value),
            text=text,
        )

    def of_parameters(self, parameters: Records) -> Arguments:
        raw = parameters.argument("ParameterInt", "value")
        text = np.where(parameters.are("ParameterString"), self.strings(raw), -1)
        value = np.where(parameters.are("ParameterUnsignedInt"), raw.view(np.uint64), raw)
        return Arguments.of(
            location=parameters.location,
            row=parameters.row,
            time=parameters.time,
            name=self.parameter_names(parameters.argument("ParameterInt", "parameter")),
            value=np.where(text >= 0, np.nan, value),
            text=text,
        )
