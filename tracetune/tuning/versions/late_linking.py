"""Links a clone as a library for one running process, so that it acts as if it had been linked into the program.

Static and hidden symbols are out of the dynamic linker's reach. So the program carries a table of the addresses of
all that the function's file defines or uses, which each process writes into its request; see `late.h`.
"""

from array import array
from pathlib import Path

import psutil
from elftools.common.exceptions import ELFError

from tracetune.binaries.debug_info import open_elf
from tracetune.recorder.building import c_compiler
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.versions.cloning import Clone, Cloner

_SLOT_UNIT = 16 << 20  # a slot has at least so much more room than the ordinary build takes
_REACH = 1 << 31  # of an offset in an instruction
_MADE_BY_THE_LINKER = "_GLOBAL_OFFSET_TABLE_"


class LateLinker:
    def __init__(self, tools: Toolbox, cloner: Cloner) -> None:
        self._tools = tools
        self._cloner = cloner
        self._requests = tools.work / "late"
        self._requests.mkdir()
        with cloner.ordinary.open("rb") as stream:
            elf = open_elf(stream)
            symbols = list(elf.get_section_by_name(".symtab").iter_symbols())
        self.has_thread_locals = any(symbol["st_info"]["type"] == "STT_TLS" for symbol in symbols)
        global_names = [symbol.name for symbol in symbols if symbol["st_info"]["bind"] != "STB_LOCAL"]
        self._shared = [name for name in global_names if name != _MADE_BY_THE_LINKER]
        self._slot_bytes = (sum(symbol["st_size"] for symbol in symbols) // _SLOT_UNIT + 2) * _SLOT_UNIT

    @property
    def variables(self) -> dict[str, str]:
        """Before version 2.36, glibc loads a library at its own address only if LD_USE_LOAD_BIAS says so."""
        return {"TRACETUNE_LATE_VERSIONS": str(self._requests), "LD_USE_LOAD_BIAS": "1"}

    def build_table(self) -> Path:
        """Returns an object for `late.h`. Within the chooser's own, a name could mean one of its statics."""
        parts = {
            "tracetune_slot_bytes": [str(self._slot_bytes)],
            "tracetune_shared_addresses": [f'"{name}"' for name in self._shared],
            "tracetune_shared_addresses_end": [],
        }
        lines = ['.section .note.GNU-stack,"",@progbits', ".data", ".p2align 3"]
        for label, words in parts.items():
            lines += [f".globl {label}", f".hidden {label}", f"{label}:", *(f".quad {word}" for word in words)]
        source = self._tools.work / "shared.s"
        source.write_text("\n".join(lines) + "\n")
        table = source.with_suffix(".o")
        self._tools.run(self._cloner.source, [c_compiler(), "-c", source, "-o", table])
        return table

    def answer_requests(self, version: int, clone: Clone) -> None:
        """Writes a library for each running process that has none of this version yet."""
        for request in self._requests.glob("*.request"):
            library = request.with_name(f"{request.stem}-{version}.so")
            process_id = int(request.name.partition("-")[0])
            if not library.exists() and psutil.pid_exists(process_id):
                self._link(request, version, clone).rename(library)

    def _link(self, request: Path, version: int, clone: Clone) -> Path:
        slots, *addresses = array("Q", request.read_bytes())
        slot = slots + version * self._slot_bytes
        near = {
            name: address
            for name, address in zip(self._shared, addresses, strict=True)
            if abs(address - slot) < _REACH - self._slot_bytes
        }
        script = request.with_name("near.ld")
        script.write_text("".join(f'HIDDEN("{name}" = {address:#x});\n' for name, address in near.items()))
        # The dynamic linker finds the others, even a variable that the clone defines too. The list may not be empty.
        far = [name for name in self._shared if name not in near] or [_MADE_BY_THE_LINKER]
        dynamic_list = request.with_name("far.list")
        dynamic_list.write_text("{\n" + "".join(f'"{name}";\n' for name in far) + "};\n")

        named = request.with_name("named.o")
        self._cloner.rename([clone], self._cloner.object_of(clone), named)
        partial = request.with_name("partial.so")
        # With its start files, a library may switch the rounding of the whole process.
        options = ["-shared", "-nostartfiles", f"-Wl,-Ttext-segment={slot:#x},-z,now"]
        options += ["-Xlinker", f"--dynamic-list={dynamic_list}"]
        options += ["-Xlinker", f"--entry={self._cloner.name_in_traces(clone)}"]
        self._tools.run(self._cloner.source, [c_compiler(), *options, named, script, "-o", partial, "-lm"])
        return partial


def has_fixed_address(program: Path) -> bool:
    """If so, its code need not be position-independent, and then no library can be made of it."""
    with program.open("rb") as stream:
        try:
            return bool(open_elf(stream)["e_type"] == "ET_EXEC")
        except ELFError:  # a script, such as libtool leaves
            return False
