"""The places of Python's frames. Their addresses are made up of a number for the function, and a line."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from tracetune.binaries.source_lines import Frame
from tracetune.readers.recording.layout import PYTHON_ADDRESS_BIT, PYTHON_LINE_BITS, Subject
from tracetune.readers.recording.scanning import ProcessScan
from tracetune.readers.recording.symbols import Place

_INSTALLED = re.compile(r"/(site|dist)-packages/|/lib(64)?/python3[.\dt]*/|^<frozen ")


def is_python(address: int) -> bool:
    return address >> PYTHON_ADDRESS_BIT == 1


def is_installed_python(file: str) -> bool:
    return _INSTALLED.search(file) is not None


def python_places(scan: ProcessScan, addresses: Iterable[int]) -> dict[int, Place]:
    """Returns the place of each of these addresses that is Python's, and of each function's first line."""
    definitions = [
        definition
        for thread in scan.threads
        for definition in thread.definitions.values()
        if definition.subject == Subject.PYTHON_FUNCTION
    ]
    texts = {definition.address >> PYTHON_LINE_BITS: definition.text for definition in definitions}
    places = {}
    for address in (*filter(is_python, addresses), *(definition.address for definition in definitions)):
        function, line = divmod(address, 1 << PYTHON_LINE_BITS)
        name, _, file = texts.get(function, "[python]").partition("\n")
        if name == "<module>":
            name = f"<module {_module_of(file)}>"
        own_line = None if is_installed_python(file) else Frame(name, file, line)
        places[address] = Place(name, file, line, innermost_file=file, innermost_line=line, own_line=own_line)
    return places


def _module_of(file: str) -> str:
    if file.startswith("<"):
        return file.strip("<>").removeprefix("frozen ")
    path = PurePath(file)
    return path.parent.name if path.stem == "__init__" else path.stem
