"""Compiles a source file once as usual and again for each clone, and edits the assembly so that all builds agree.

The program must behave as if the file had been compiled once. So a clone uses the ordinary build's static variables,
and where it takes the address of a function, it gets that of the ordinary build's function. For that, the ordinary
build exports its statics as `tracetune_static_NAME`, and its static functions as `tracetune_address_NAME`.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tracetune.basics.errors import FileError
from tracetune.binaries.debug_info import open_elf
from tracetune.tuning.build.tools import Symbol, Toolbox

ADDRESS_PREFIX = "tracetune_address_"
_STATIC_PREFIX = "tracetune_static_"

# Kinds of symbol, by nm's letters.
_STATIC_FUNCTION = "t"
GLOBAL_FUNCTION = "T"
_WEAK_FUNCTION = "W"
_STATIC_VARIABLES = "bd"
_STATIC_CONSTANT = "r"
GLOBAL_VARIABLES = "BDR"

_MERGEABLE = 0x10  # a flag of a section
_VECTOR_ALIGNMENT_BITS = 6  # 64 bytes, which suits the widest vectors
_MADE_BY_THE_COMPILER = re.compile(r"^(\.|CSWTCH|__const|switch\.table|_ZT|DW\.ref|_ZStL8__ioinit)")
_LABEL = re.compile(r"^(\S+):", re.MULTILINE)
_DEFINITION = re.compile(r"^(\S+):.*\n(?:\t\.(?:zero|byte|short|value|long|quad)\s.*\n)+", re.MULTILINE)
_MANY_ZEROS = re.compile(r"\.zero\s+\d{6,}")
_COMMON_VARIABLE = re.compile(r"^(\s*\.comm\s+\S+?,\s*\d+,)\s*(\d+)", re.MULTILINE)  # .comm NAME,SIZE,ALIGNMENT
# A word of data, or an instruction other than a call or a jump. A function's name among its operands is an address.
_USES_ADDRESSES = re.compile(r"^(\s+(?:(?!call|j|notrack)[a-z]\w*|\.quad|\.long)\s)(.*)", re.MULTILINE)
_C_NAME = re.compile(r"(?<![\w.%@])[A-Za-z_]\w*(?![\w.])")


class _Constant(NamedTuple):
    shared_name: str
    content: bytes


@dataclass(frozen=True)
class Exports:
    """What the ordinary build offers to the clones."""

    static_sizes: dict[str, int]  # by shared name; see `_shared_names`
    constants: dict[str, bytes]  # the content of each, by shared name
    global_variables: frozenset[str]
    functions: frozenset[str]


def build_ordinary(tools: Toolbox, source: str, flags: str, target: Path) -> Exports:
    """Compiles the source into the object file `target`, with its static variables and functions exported."""
    code, symbols = _compile_to_assembly(tools, source, flags, target)
    shared_names = _shared_names(symbols, _STATIC_VARIABLES)
    constants = _constants(target, symbols)
    code = _align_variables(code, symbols)
    for function in _functions(symbols, _STATIC_FUNCTION):
        alias = ADDRESS_PREFIX + function
        code += f"\n\t.globl {alias}\n\t.hidden {alias}\n\t.set {alias}, {function}\n"
    constants_names = {name: constant.shared_name for name, constant in constants.items()}
    _assemble(tools, source, code, target, shared_names | constants_names, binding=".globl")
    return Exports(
        static_sizes={shared_name: symbols[name].size for name, shared_name in shared_names.items()},
        constants=dict(constants.values()),
        global_variables=frozenset(_users_variables(symbols, GLOBAL_VARIABLES)),
        functions=_functions(symbols, _STATIC_FUNCTION + GLOBAL_FUNCTION + _WEAK_FUNCTION),
    )


def build_clone(tools: Toolbox, source: str, flags: str, target: Path, exports: Exports) -> None:
    """Compiles the source into the object file `target`, using the ordinary build's statics and addresses."""
    code, symbols = _compile_to_assembly(tools, source, flags, target)
    # A constant's address may serve as a mark. One that the flags have changed stays the clone's own.
    shared_names = {
        name: constant.shared_name
        for name, constant in _constants(target, symbols).items()
        if exports.constants.get(constant.shared_name) == constant.content
    }
    for name, shared_name in _shared_names(symbols, _STATIC_VARIABLES).items():
        # A variable that the ordinary build optimised away is never written or never read, so the clone keeps its own.
        if not any(_may_be_the_same(shared_name, exported) for exported in exports.static_sizes):
            continue
        if exports.static_sizes.get(shared_name) != symbols[name].size:
            variable = _name_in_source(shared_name)
            raise FileError(source, f"its static variable {variable} is not the same under {flags}; make it global")
        shared_names[name] = shared_name
    functions_in_both = exports.functions & _functions(symbols, _STATIC_FUNCTION + GLOBAL_FUNCTION)
    code = _redirect_addresses(code, functions_in_both)
    code = _shrink_variables(code, exports.global_variables | shared_names.keys())
    _assemble(tools, source, code, target, shared_names, binding=".weak")


def _compile_to_assembly(tools: Toolbox, source: str, flags: str, target: Path) -> tuple[str, dict[str, Symbol]]:
    """Returns the assembly, and the symbols that it defines."""
    assembly_file = target.with_suffix(".s")
    tools.compile(source, flags, "-fno-lto", "-S", "-o", assembly_file)
    tools.run(source, [tools.compiler.command, "-c", assembly_file, "-o", target])
    return assembly_file.read_text(errors="surrogateescape"), tools.symbols(target)


def _align_variables(code: str, symbols: dict[str, Symbol]) -> str:
    """A clone with wider vectors counts on a stricter alignment than the ordinary build would give its variables."""
    variables = _users_variables(symbols, _STATIC_VARIABLES + _STATIC_CONSTANT + GLOBAL_VARIABLES)

    def align_label(label: re.Match[str]) -> str:
        if label[1] in variables:
            return f"\t.p2align {_VECTOR_ALIGNMENT_BITS}\n{label[0]}"
        return label[0]

    def align_common(directive: re.Match[str]) -> str:
        alignment = max(int(directive[2]), 1 << _VECTOR_ALIGNMENT_BITS)
        return f"{directive[1]}{alignment}"

    code = _LABEL.sub(align_label, code)
    return _COMMON_VARIABLE.sub(align_common, code)


def _shrink_variables(code: str, variables: Collection[str]) -> str:
    """Nothing uses a clone's copy of a large array, but a few copies would fill the 2 GB that code can reach."""

    def shrink(definition: re.Match[str]) -> str:
        return _MANY_ZEROS.sub(".zero 1", definition[0]) if definition[1] in variables else definition[0]

    return _DEFINITION.sub(shrink, code)


def _redirect_addresses(code: str, functions: Collection[str]) -> str:
    """Makes the code take the ordinary build's addresses of these functions. It still calls its own."""

    def redirect_name(name: re.Match[str]) -> str:
        return ADDRESS_PREFIX + name[0] if name[0] in functions else name[0]

    def redirect_line(line: re.Match[str]) -> str:
        operation, operands = line.groups()
        return operation + _C_NAME.sub(redirect_name, operands)

    return _USES_ADDRESSES.sub(redirect_line, code)


def _assemble(tools: Toolbox, source: str, code: str, target: Path, shared_names: dict[str, str], binding: str) -> None:
    """Assembles the code, with its static variables made visible to the linker under their shared names.

    `binding` is `.globl` for the ordinary build and `.weak` for a clone, so that the linker keeps the former's.
    """
    for name in shared_names:
        # A zeroed static is declared with .local and .comm. Without .local, the linker merges it by itself.
        code, is_common = re.subn(rf"^\s*\.local\s+{re.escape(name)}\s*$", "", code, flags=re.MULTILINE)
        code += f"\n\t.hidden {name}\n"
        if not is_common:
            code += f"\t{binding} {name}\n"
    assembly_file = target.with_suffix(".s")
    assembly_file.write_text(code, errors="surrogateescape")
    tools.run(source, [tools.compiler.command, "-c", assembly_file, "-o", target])
    renamings = [f"--redefine-sym={name}={_STATIC_PREFIX}{shared_name}" for name, shared_name in shared_names.items()]
    tools.run(source, ["objcopy", *renamings, target])


def _constants(object_file: Path, symbols: dict[str, Symbol]) -> dict[str, _Constant]:
    """Returns the static constants. Those that the linker may merge are left out, as nothing needs their addresses."""
    shared_names = _shared_names(symbols, _STATIC_CONSTANT)
    constants = {}
    with object_file.open("rb") as stream:
        elf = open_elf(stream)
        for symbol in elf.get_section_by_name(".symtab").iter_symbols():
            section = elf.get_section(symbol["st_shndx"]) if symbol.name in shared_names else None
            if section and not section["sh_flags"] & _MERGEABLE:
                stream.seek(section["sh_offset"] + symbol["st_value"])
                constants[symbol.name] = _Constant(shared_names[symbol.name], stream.read(symbol["st_size"]))
    return constants


def _shared_names(symbols: dict[str, Symbol], kinds: str) -> dict[str, str]:
    """Maps the symbol of each static variable to a name that is the same in every build.

    GCC numbers the statics inside functions, as in `count.3`, in an order that depends on the flags. So the number
    is replaced with the line of the definition, as in `count.line42`, where that is unambiguous.
    """
    proposed = {}
    for name, symbol in _users_variables(symbols, kinds).items():
        is_numbered = name != _name_in_source(name)
        proposed[name] = f"{_name_in_source(name)}.line{symbol.line}" if is_numbered and symbol.line else name
    uses = Counter(proposed.values())
    return {name: shared_name if uses[shared_name] == 1 else name for name, shared_name in proposed.items()}


def _users_variables(symbols: dict[str, Symbol], kinds: str) -> dict[str, Symbol]:
    """Returns the variables of these kinds, without those that the compiler made, such as jump tables."""
    return {
        name: symbol
        for name, symbol in symbols.items()
        if symbol.kind in kinds and not _MADE_BY_THE_COMPILER.match(name)
    }


def _functions(symbols: dict[str, Symbol], kinds: str) -> frozenset[str]:
    """Returns the functions of these kinds, without those that the compiler made, such as a parallel loop's body."""
    return frozenset(name for name, symbol in symbols.items() if symbol.kind in kinds and _C_NAME.fullmatch(name))


def _may_be_the_same(shared_name: str, other: str) -> bool:
    if ".line" in shared_name and ".line" in other:
        return shared_name == other
    return _name_in_source(shared_name) == _name_in_source(other)


def _name_in_source(name: str) -> str:
    """Returns `count` for `count.3` and for `count.line42`."""
    return re.sub(r"(\.(line)?\d+)+$", "", name)
