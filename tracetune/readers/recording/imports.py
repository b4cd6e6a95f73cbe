"""Names a function of a stripped library after the import through which the program called it.

That is the only name which memcpy or pow have there: the library picks one of several nameless versions as it loads.
"""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tracetune.binaries.elf import Binary
from tracetune.readers.recording.memory_map import MemoryMap
from tracetune.readers.recording.symbols import Symbols
from tracetune.traces.codes import InstructionKind

_CALL_LENGTHS = (5, 6, 4)  # In bytes: through a stub and through the table of imports on x86-64, and on aarch64.
_MOST_CALLERS_ASKED = 4


class ImportNames(ExitStack):
    """Keeps the calling modules open until it is closed."""

    def __init__(self, symbols: Symbols) -> None:
        super().__init__()
        self._symbols = symbols
        self._binaries: dict[str, Binary] = {}
        self._names: dict[tuple[str, int], str] = {}

    def name_of(self, module: str, callers: Counter[int], memory_map: MemoryMap) -> str:
        """`callers` counts the last bytes of the calls of a function in `module`. Returns "" if none gives a name."""
        located = [memory_map.locate(address) for address, _ in callers.most_common()]
        from_outside = [call for call in located if call[0] != module and self._symbols.is_readable(call[0])]
        for call in from_outside[:_MOST_CALLERS_ASKED]:
            if call not in self._names:
                try:
                    self._names[call] = self._import_called_at(*call)
                except Exception:  # Parsers raise anything on an odd file. The function just stays nameless.
                    self._names[call] = ""
            if self._names[call]:
                return self._names[call]
        return ""

    def _import_called_at(self, module: str, last_byte: int) -> str:
        if module not in self._binaries:
            stream = self.enter_context(Path(module).open("rb"))  # noqa: SIM115 (closed with this stack)
            self._binaries[module] = Binary(Path(module), stream)
        binary = self._binaries[module]
        stop = last_byte + 1
        for length in _CALL_LENGTHS:
            instructions = binary.instructions(stop - length, stop)
            if len(instructions) == 1 and instructions[0].kind == InstructionKind.CALL and instructions[0].target:
                # A function of the caller's own module has jumped on to the library, under a name that we cannot see.
                function = binary.function_at(instructions[0].target)
                return "" if function and function.name else binary.callee_at(instructions[0].target)
        return ""
