"""The planner, which a recorded process starts for the modules that it has loaded. It writes two files for each.

The plan is for runtime/patching.c, which describes its layout. The report says what was left alone, for the reader.
"""

import struct
from pathlib import Path

from tracetune.basics.folders import replacing
from tracetune.binaries.debug_info import debug_file_of, open_elf
from tracetune.binaries.symbols import Symbol, functions_of
from tracetune.readers.recording.files import MANIFEST
from tracetune.readers.recording.manifest import Manifest, read_manifest
from tracetune.readers.recording.probe_reports import ProbeReport
from tracetune.recorder.probes.choosing import matches, patterns_for

_HEADER = struct.Struct("<IIQ")
_PATCH = struct.Struct("<QQc7s")
_NO_PROBES = _HEADER.pack(0, 0, 0)
# The start-up code, which nobody calls or which the linker has pieced together.
_NOT_FUNCTIONS = ("_start", "_init", "_fini", "_dl_relocate_static_pie")


def main(folder: str, program: str, *modules_and_plans: str) -> None:
    manifest = read_manifest(Path(folder, MANIFEST))
    for module, plan in zip(modules_and_plans[::2], modules_and_plans[1::2], strict=True):
        report = ProbeReport()
        try:
            content = _plan_of(Path(module), manifest, report, is_program=module == program)
        except Exception:  # Parsers raise anything on an odd file. The run-time says that it has got no plan.
            continue
        # Other ranks may be planning or reading the same module.
        with replacing(Path(plan).with_suffix(".probes")) as unfinished:
            unfinished.write_text(report.to_json())
        with replacing(Path(plan)) as unfinished:
            unfinished.write_bytes(content)


def _plan_of(module: Path, manifest: Manifest, report: ProbeReport, *, is_program: bool) -> bytes:
    globs = patterns_for(module, manifest.probed, is_program=is_program)
    if not globs:
        return _NO_PROBES
    with module.open("rb") as stream:
        symbols = functions_of(module, debug_file_of(module, open_elf(stream)))
    chosen: dict[int, Symbol] = {}
    for pattern, glob in globs.items():
        for symbol in symbols:
            is_callable = not symbol.is_cold_part and symbol.name not in _NOT_FUNCTIONS
            if is_callable and matches(symbol, [glob]) and not matches(symbol, manifest.unprobed):
                chosen[symbol.start] = symbol
                report.matched.add(pattern)
    if not chosen or b"tracetune_instrumented\0" in module.read_bytes():  # Its calls are exact already.
        return _NO_PROBES
    return _with_trampolines(module, symbols, [chosen[start] for start in sorted(chosen)], report)


def _with_trampolines(module: Path, symbols: list[Symbol], chosen: list[Symbol], report: ProbeReport) -> bytes:
    # Most modules have no match, and the program waits meanwhile. So the disassembler is loaded only now.
    from tracetune.binaries.elf import Binary
    from tracetune.recorder.probes.safety import Safety
    from tracetune.recorder.probes.trampolines import JUMP, JUMP_BYTES, Trampolines, Unsafe

    trampolines = Trampolines()
    patches: dict[int, tuple[int, bytes]] = {}  # By its place: where each jump is to lead, and its opcode.
    with module.open("rb") as stream:
        binary = Binary(module, stream)
        safety = Safety(binary, symbols)
        for function in chosen:
            try:
                entry = safety.entry_of(function)
                trampoline = trampolines.add(function.start, function.size, entry.displaced)
            except Unsafe as reason:
                report.left_alone[function.name] = str(reason)
                continue
            patches[function.start] = (trampoline, JUMP)
            for jump in entry.jumps_to_them:
                last_bytes = jump.stop - JUMP_BYTES
                patches[last_bytes] = (trampolines.copies[jump.target], binary.read(last_bytes, 1))
        packed = [_PATCH.pack(place, *patches[place], binary.read(place, JUMP_BYTES)) for place in sorted(patches)]
    fixups = struct.pack(f"<{len(trampolines.fixups)}I", *trampolines.fixups)
    header = _HEADER.pack(len(packed), len(trampolines.fixups), len(trampolines.code))
    return b"".join([header, *packed, fixups, trampolines.code])
