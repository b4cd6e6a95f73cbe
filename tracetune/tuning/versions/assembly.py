"""Edits a file's assembly, so that its copies agree with its ordinary build on every variable and every address."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.tuning.build.tools import Symbol, Toolbox

ADDRESS_OF = "tracetune_address_"
_OF_THE_COMPILER = re.compile(r"^(\.|CSWTCH|__const|switch\.table|_ZT|DW\.ref|_ZStL8__ioinit)")
_USES_AN_ADDRESS = re.compile(r"^(\s+(?:(?!call|j|notrack)[a-z]\w*|\.quad|\.long)\s)(.*)", re.MULTILINE)
_PLAIN_NAME = re.compile(r"(?<![\w.%@])[A-Za-z_]\w*(?![\w.])")


@dataclass(frozen=True)
class Shared:
    """What the ordinary build offers to the copies."""

    statics: dict[str, int]  # sizes, by the names that all builds agree on
    functions: frozenset[str]


def ordinary_build(tools: Toolbox, source: str, flags: str, target: Path) -> Shared:
    code, symbols = _compiled(tools, source, flags, target)
    statics = _statics(symbols)
    # A copy that has wider vectors counts on a stricter alignment.
    variables = {name for name, each in symbols.items() if each.kind in "bdBDR" and not _OF_THE_COMPILER.match(name)}
    code = re.sub(r"^(\S+):", lambda label: "\t.p2align 6\n" * (label[1] in variables) + label[0], code, flags=re.M)
    code = re.sub(r"^(\s*\.comm\s+\S+?,\s*\d+,)\s*(\d+)", lambda m: f"{m[1]}{max(int(m[2]), 64)}", code, flags=re.M)
    for name in _functions(symbols, "t"):
        code += f"\n\t.globl {ADDRESS_OF}{name}\n\t.hidden {ADDRESS_OF}{name}\n\t.set {ADDRESS_OF}{name}, {name}\n"
    _assemble(tools, source, code, target, statics, ".globl")
    return Shared({key: symbols[name].size for name, key in statics.items()}, _functions(symbols, "tTW"))


def copy_build(tools: Toolbox, source: str, flags: str, target: Path, shared: Shared) -> None:
    """It calls its own functions, but where it takes one's address it gets the ordinary build's."""
    code, symbols = _compiled(tools, source, flags, target)
    # One that the ordinary build has optimised away is never written or never read, so a copy of its own will do.
    statics = {name: key for name, key in _statics(symbols).items() if any(_may_be(key, own) for own in shared.statics)}
    for name, key in statics.items():
        if shared.statics.get(key) != symbols[name].size:
            raise FileError(source, f"its static variable {_stem(key)} is not the same under {flags}; make it global")
    both = shared.functions & _functions(symbols, "tT")

    def redirected(line: re.Match[str]) -> str:
        return line[1] + _PLAIN_NAME.sub(lambda name: ADDRESS_OF * (name[0] in both) + name[0], line[2])

    _assemble(tools, source, _USES_AN_ADDRESS.sub(redirected, code), target, statics, ".weak")


def _compiled(tools: Toolbox, source: str, flags: str, target: Path) -> tuple[str, dict[str, Symbol]]:
    text = target.with_suffix(".s")
    tools.compile(source, flags, "-fno-lto", "-S", source, "-o", text)
    tools.run(source, [tools.compiler.command, "-c", text, "-o", target])
    return text.read_text(errors="surrogateescape"), tools.symbols(target)


def _assemble(tools: Toolbox, source: str, code: str, target: Path, statics: dict[str, str], binding: str) -> None:
    for name in statics:
        code, is_common = re.subn(rf"^\s*\.local\s+{re.escape(name)}\s*$", "", code, flags=re.MULTILINE)
        code += f"\n\t.hidden {name}\n" + f"\t{binding} {name}\n" * (not is_common)
    (text := target.with_suffix(".s")).write_text(code, errors="surrogateescape")
    tools.run(source, [tools.compiler.command, "-c", text, "-o", target])
    renamings = (f"--redefine-sym={name}=tracetune_static_{key}" for name, key in statics.items())
    tools.run(source, ["objcopy", *renamings, target])


def _statics(symbols: dict[str, Symbol]) -> dict[str, str]:
    """Each with a name for all builds. GCC numbers those of functions in an order that depends on the flags."""
    keys = {
        name: f"{_stem(name)}.line{each.line}" if each.line and name != _stem(name) else name
        for name, each in symbols.items()
        if each.kind in "bd" and not _OF_THE_COMPILER.match(name)
    }
    uses = Counter(keys.values())
    return {name: key if uses[key] == 1 else name for name, key in keys.items()}


def _functions(symbols: dict[str, Symbol], kinds: Collection[str]) -> frozenset[str]:
    """Without the parts that the compiler made, such as the bodies of parallel loops."""
    return frozenset(name for name, each in symbols.items() if each.kind in kinds and _PLAIN_NAME.fullmatch(name))


def _may_be(key: str, other: str) -> bool:
    return key == other if ".line" in key and ".line" in other else _stem(key) == _stem(other)


def _stem(name: str) -> str:
    return re.sub(r"(\.(line)?\d+)+$", "", name)
