"""Which of a module's functions the user's patterns name."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from functools import cache
from pathlib import Path

from tracetune.binaries.symbols import Symbol, plain_name
from tracetune.binaries.system_code import is_runtime_library, is_system_code

# The recorder cannot run without these.
_NEVER_SEARCHED = re.compile(r"(ld-linux|ld-\d|libgcc_s|libtracetune).*")
_WILDCARD = re.compile(r"[*?\[]")
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_ABI_TAG = re.compile(r"\[abi:\w+]")


def patterns_for(module: Path, patterns: Iterable[str], *, is_program: bool) -> dict[str, str]:
    """Returns the patterns that apply to the module, each with its part before any @MODULE.

    Wildcards would match far more in the system's libraries than anyone has in mind, so they reach less far.
    """
    if _NEVER_SEARCHED.fullmatch(module.name):
        return {}
    applying = {}
    for pattern in patterns:
        glob, _, module_glob = pattern.partition("@")
        if module_glob:
            applies = bool(_compiled(f"{module_glob}*").match(module.name))
        elif glob == "*":
            applies = is_program or not is_system_code(module, "", None)
        else:
            applies = not (is_runtime_library(module) and _WILDCARD.search(glob))
        if applies:
            applying[pattern] = glob
    return applying


def matches(symbol: Symbol, globs: Sequence[str]) -> bool:
    """A name also matches without its return type, template arguments and parameters, or Fortran's underscore."""
    return any(name == glob or _compiled(glob).match(name) for glob in globs for name in _names_of(symbol.name))


@cache
def _names_of(symbol: str) -> set[str]:
    name = plain_name(symbol)
    if "(" not in name:
        return {symbol, name, name.removesuffix("_")}
    bare = _ABI_TAG.sub("", name.replace("(anonymous namespace)::", ""))
    while "operator" not in bare and _TEMPLATE_ARGUMENTS.search(bare):
        bare = _TEMPLATE_ARGUMENTS.sub("", bare)
    bare = bare.replace("operator()", "operator\0").partition("(")[0].replace("\0", "()")
    return {symbol, name, bare if "operator " in bare else bare.rpartition(" ")[2]}


@cache
def _compiled(glob: str) -> re.Pattern[str]:
    return re.compile(translate(glob))
