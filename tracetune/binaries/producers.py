"""Reads the string in which a compiler notes its name, its version and perhaps its flags."""

import re
from dataclasses import dataclass

# "GNU C17 12.2.0 -mtune=generic -g -O2", or "GNU C++14 8.5.0 20210514 (Red Hat 8.5.0-4) -g"
_GCC = re.compile(r"GNU (C\+\+|C|Fortran|GIMPLE)\w* (\d[\d.]*)")
# "Debian clang version 14.0.6", which -grecord-command-line follows with the whole command
_CLANG = re.compile(r"\bclang version (\d[\d.]*)")
_LEVEL = re.compile(r"-O(\d*|s|z|g|fast)")


@dataclass(frozen=True)
class Producer:
    family: str = ""  # "GCC", "Clang", or empty for any other
    version: str = ""
    flags: tuple[str, ...] = ()
    is_link_time: bool = False

    @property
    def optimisation_flag(self) -> str:
        """It is empty where no flags were noted. GCC notes at least -g, unless it is told to note nothing."""
        levels = [flag for flag in self.flags if _LEVEL.fullmatch(flag)]
        if levels:
            return levels[-1]
        # Other compilers, such as Intel's, optimise without being asked.
        return "-O0" if self.family and self.flags else ""


def parse_producer(text: str) -> Producer:
    flags = tuple(word for word in text.split() if re.match(r"--?[a-zA-Z]", word))
    if match := _GCC.match(text):
        return Producer("GCC", match[2], flags, is_link_time=match[1] == "GIMPLE")
    if match := _CLANG.search(text):
        return Producer("Clang", match[1], flags, is_link_time=any(flag.startswith("-flto") for flag in flags))
    return Producer(flags=flags)
