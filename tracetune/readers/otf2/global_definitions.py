"""Reads an archive's global definitions into plain records. Duplicates and dangling references are left as they are."""

import ctypes
from typing import Any, TypeVar, get_type_hints

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.common.source import Unreadable, decoded
from tracetune.readers.otf2 import library
from tracetune.readers.otf2.definition_records import RECORD_TYPES, CallingContext, String, SystemTreeNode

_Record = TypeVar("_Record")
_Node = TypeVar("_Node", SystemTreeNode, CallingContext)


class GlobalDefinitions:
    def __init__(self, records: dict[type, list[Any]], missing_count: int) -> None:
        self._records = records
        self.missing_count = missing_count  # how many the anchor file promises beyond those that could be read
        self._strings = {string.id: decoded(string.text or b"") for string in self.all(String)}

    def all(self, record_type: type[_Record]) -> list[_Record]:
        return self._records[record_type]

    def by_id(self, record_type: type[_Record]) -> dict[int, _Record]:
        """If an id is defined twice, the later record wins."""
        return {record.id: record for record in self._records[record_type]}

    def text(self, string_id: int, default: str = "") -> str:
        """Returns the default if the string is undefined or empty."""
        return self._strings.get(string_id) or default

    def parents_first(self, record_type: type[_Node]) -> list[_Node]:
        """Returns the nodes of a tree, each after its parent. If damage has made a cycle, it is broken somewhere."""
        nodes = self.by_id(record_type)
        ordered: dict[int, _Node] = {}
        for node_id in nodes:
            ancestry: dict[int, _Node] = {}
            node = nodes.get(node_id)
            while node is not None and node.id not in ordered and node.id not in ancestry:
                ancestry[node.id] = node
                node = nodes.get(node.parent)
            ordered.update(reversed(ancestry.items()))
        return list(ordered.values())


def read_global_definitions(reader: int, is_truncated: bool) -> GlobalDefinitions:
    limit = library.ALL_RECORDS
    if is_truncated:
        # The last record before the cut may be only half there. A first pass counts the records, to leave it out.
        limit = max(_read_with(reader, {}, limit) - 1, 0)

    records: dict[type, list[Any]] = {record_type: [] for record_type in RECORD_TYPES}
    callbacks = {record_type.__name__: _callback(record_type, records[record_type]) for record_type in RECORD_TYPES}
    read_count = _read_with(reader, callbacks, limit)
    promised_count = library.global_definition_count(reader)
    return GlobalDefinitions(records, missing_count=max(promised_count - read_count, 0))


def _read_with(reader: int, callbacks: dict[str, Any], limit: int) -> int:
    """Returns how many records were read."""
    definition_reader = library.handle("Reader_GetGlobalDefReader", reader)
    if not definition_reader:
        raise Unreadable("the OTF2 archive's global definitions are damaged")
    with library.callback_set("GlobalDef", callbacks) as callback_set:
        library.call("Reader_RegisterGlobalDefCallbacks", reader, definition_reader, callback_set, 0)
    _, count = library.read_records("Reader_ReadGlobalDefinitions", reader, definition_reader, limit)
    library.call("Reader_CloseGlobalDefReader", reader, definition_reader)
    return count


def _callback(record_type: type, records: list[Any]) -> Any:
    """Returns a C function that appends each record of this type to the list."""
    fields = get_type_hints(record_type, include_extras=True)
    c_types = [annotation.__metadata__[0] for annotation in fields.values()]
    ends_in_list = "members" in fields

    def collect(_user_data: int, *values: Any) -> int:
        if ends_in_list:
            *leading, size, pointer = values
            values = (*leading, size, _copy_of_list(pointer, size))
        records.append(record_type(*values))
        return library.SUCCESS

    return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, *c_types)(collect)


def _copy_of_list(pointer: Any, size: int) -> Array:
    """libotf2 frees the list when the callback returns."""
    if size == 0:
        return np.zeros(0, np.uint64)
    return np.ctypeslib.as_array(pointer, (size,)).astype(np.uint64)
