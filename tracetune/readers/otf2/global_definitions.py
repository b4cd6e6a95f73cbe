"""An archive's global definitions, as plain records. Duplicates and dangling references are left as they are."""

import ctypes
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tracetune.readers.common.source import Unreadable, decoded
from tracetune.readers.otf2 import library

_C_TYPES: dict[str, Any] = {
    "8": ctypes.c_uint8,
    "32": ctypes.c_uint32,
    "64": ctypes.c_uint64,
    "signed": ctypes.c_int64,
    "text": ctypes.c_char_p,
    "list32": ctypes.POINTER(ctypes.c_uint32),  # a list follows its length
    "list64": ctypes.POINTER(ctypes.c_uint64),
}

_FIELDS = {
    "ClockProperties": "resolution:64 offset:64 length:64",
    "String": "id:32 text:text",
    "Paradigm": "id:8 name:32",
    "SystemTreeNode": "id:32 name:32 kind:32 parent:32",
    "LocationGroup": "id:32 name:32 kind:8 node:32 creator:32",
    "Location": "id:64 name:32 kind:8 events:64 group:32",
    "Region": "id:32 name:32 canonical:32 about:32 role:8 paradigm:8 flags:32 file:32 first_line:32 last_line:32",
    "Group": "id:32 name:32 kind:8 paradigm:8 flags:32 size:32 members:list64",
    "Comm": "id:32 name:32 group:32 parent:32",
    "InterComm": "id:32 name:32 group:32 second_group:32 parent:32",
    "MetricMember": "id:32 name:32 about:32 kind:8 mode:8 value_type:8 base:8 exponent:signed unit:32",
    "MetricClass": "id:32 size:8 members:list32",
    "MetricInstance": "id:32 metric_class:32 recorder:64 scope_kind:8 scope:64",
    "Parameter": "id:32 name:32",
    "CallingContext": "id:32 region:32 source:32 parent:32",
    "IoRegularFile": "id:32 name:32",
    "IoHandle": "id:32 name:32 file:32 paradigm:8 flags:32 communicator:32 parent:32",
}


class GlobalDefinitions:
    def __init__(self, records: dict[str, list[Any]], missing: int) -> None:
        self.all = records
        self.missing = missing  # how many the anchor file promises beyond those that could be read
        self._strings = {each.id: decoded(each.text or b"") for each in records["String"]}

    def text(self, string: int, default: str = "") -> str:
        return self._strings.get(string) or default

    def by_id(self, record: str) -> dict[int, Any]:
        return {each.id: each for each in self.all[record]}


def read_global_definitions(reader: int, truncated: bool) -> GlobalDefinitions:
    # The last record before a cut may be only half there, so a first reading finds out which it is.
    most = max(_read(reader, {}, library.ALL) - 1, 0) if truncated else library.ALL
    records: dict[str, list[Any]] = defaultdict(list)
    count = _read(reader, {name: _collector(name, records[name].append) for name in _FIELDS}, most)
    return GlobalDefinitions(records, max(library.number("Reader_GetNumberOfGlobalDefinitions", reader) - count, 0))


def _read(reader: int, functions: dict[str, Any], most: int) -> int:
    source = library.handle("Reader_GetGlobalDefReader", reader)
    if not source:
        raise Unreadable("the OTF2 archive's global definitions are damaged")
    with library.callback_set("GlobalDef", functions) as callbacks:
        library.call("Reader_RegisterGlobalDefCallbacks", reader, source, callbacks, 0)
    _, count = library.read_records("Reader_ReadGlobalDefinitions", reader, source, most)
    library.call("Reader_CloseGlobalDefReader", reader, source)
    return count


def _collector(name: str, keep: Callable[[Any], None]) -> Any:
    names, types = zip(*(field.split(":") for field in _FIELDS[name].split()), strict=True)
    record = NamedTuple(name, [(field, Any) for field in names])  # type: ignore[misc]
    ends_in_list = types[-1].startswith("list")

    def collect(_user_data: int, *values: Any) -> int:
        if ends_in_list:
            *head, size, pointer = values
            items = np.ctypeslib.as_array(pointer, (size,)).astype(np.uint64) if size else np.zeros(0, np.uint64)
            values = (*head, size, items)
        keep(record(*values))
        return library.SUCCESS

    return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, *(_C_TYPES[each] for each in types))(collect)
