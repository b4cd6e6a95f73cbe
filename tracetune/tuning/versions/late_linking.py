"""Links a clone as a library for one running process, so that it acts as if it had been linked into the program.

Static and hidden symbols are out of the dynamic linker's reach. So the program carries a table of the addresses of
all that the function's file defines or uses, which each process writes into its request; see `late.h`.
"""

from array import array
from collections.abc import Mapping
from pathlib import Path

from elftools.common.exceptions import ELFError

from tracetune.binaries.debug_info import open_elf
from tracetune.recorder.building import c_compiler
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.versions.cloning import Clone, Cloner

_SLOT_UNIT = 8 << 20
_MOST_GROWTH = 16  # of a clone's code over the ordinary build's
_REACH = 1 << 31  # of an offset in an instruction
_MADE_BY_THE_LINKER = "_GLOBAL_OFFSET_TABLE_"


class LateLinker:
    def __init__(self, tools: Toolbox, cloner: Cloner) -> None:
        self._tools = tools
        self._cloner = cloner
        self._requests = tools.work / "late"
        self._requests.mkdir()
        with cloner.ordinary.open("rb") as stream:
            symbols = list(open_elf(stream).get_section_by_name(".symtab").iter_symbols())
        self.has_thread_locals = any(symbol["st_info"]["type"] == "STT_TLS" for symbol in symbols)
        code_bytes = sum(symbol["st_size"] for symbol in symbols if symbol["st_info"]["type"] == "STT_FUNC")
        most_bytes = _MOST_GROWTH * code_bytes + cloner.ordinary.stat().st_size
        self._slot_bytes = (most_bytes // _SLOT_UNIT + 2) * _SLOT_UNIT

        shared = [
            each for each in symbols if each["st_info"]["bind"] != "STB_LOCAL" and each.name != _MADE_BY_THE_LINKER
        ]
        self._shared = [symbol.name for symbol in shared]
        self._weak = [symbol.name for symbol in shared if symbol["st_info"]["bind"] == "STB_WEAK"]
        self._own_variables = {
            symbol.name
            for symbol in shared
            if symbol["st_shndx"] != "SHN_UNDEF" and symbol["st_info"]["type"] in ("STT_OBJECT", "STT_COMMON")
        }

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
        lines += [f'.weak "{name}"' for name in self._weak]
        for label, words in parts.items():
            lines += [f".globl {label}", f".hidden {label}", f"{label}:", *(f".quad {word}" for word in words)]
        source = self._tools.work / "shared.s"
        source.write_text("\n".join(lines) + "\n")
        table = source.with_suffix(".o")
        self._tools.run(self._cloner.source, [c_compiler(), "-c", source, "-o", table])
        return table

    def take_requests(self) -> list[Path]:
        """Returns those of the processes that have looked for a version since the last time."""
        reminders = list(self._requests.glob("*.waits"))
        for reminder in reminders:
            reminder.unlink()
        return [reminder.with_suffix(".request") for reminder in reminders]

    def answer(self, request: Path, version: int, clone: Clone) -> None:
        library = request.with_name(f"{request.stem}-{version}.so")
        if library.exists():
            return
        slots, *addresses = array("Q", request.read_bytes())
        slot = slots + version * self._slot_bytes
        named = request.with_name("named.o")
        self._cloner.rename([clone], self._cloner.object_of(clone), named)

        options = [
            f"-Ttext-segment={slot:#x}",
            "-znow",
            f"--entry={self._cloner.name_in_traces(clone)}",
        ]
        options += self._binding_options(dict(zip(self._shared, addresses, strict=True)), slot)
        for_the_linker = [word for option in options for word in ("-Xlinker", option)]
        partial = request.with_name("partial.so")
        # With its start files, a library may switch the rounding of the whole process.
        command = [c_compiler(), "-shared", "-nostartfiles", str(named), *for_the_linker, "-o", str(partial), "-lm"]
        self._tools.run(self._cloner.source, command)
        partial.rename(library)

    def _binding_options(self, addresses: Mapping[str, int], slot: int) -> list[str]:
        """What is far away belongs to another library, where the dynamic linker finds it.

        The file's own variables always get their addresses, or the clone could silently use its copies.
        """
        far = {name for name, address in addresses.items() if abs(address - slot) >= _REACH - self._slot_bytes}
        dynamic = far - self._own_variables
        script = self._requests / "addresses.ld"
        script.write_text(
            "".join(f'HIDDEN("{name}" = {address:#x});\n' for name, address in addresses.items() if name not in dynamic)
        )
        dynamic_list = self._requests / "dynamic.list"
        names = sorted(dynamic) or [_MADE_BY_THE_LINKER]  # the list may not be empty
        dynamic_list.write_text("{\n" + "".join(f'"{name}";\n' for name in names) + "};\n")

        options = [str(script), f"--dynamic-list={dynamic_list}"]
        if far & self._own_variables:
            options.append("--no-relax")  # or it would turn a load from the table of addresses into an offset
        return options


def has_fixed_address(program: Path) -> bool:
    """If so, its code need not be position-independent, and then no library can be made of it."""
    with program.open("rb") as stream:
        try:
            return bool(open_elf(stream)["e_type"] == "ET_EXEC")
        except ELFError:  # a script, such as libtool leaves
            return False
