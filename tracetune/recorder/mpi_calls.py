"""Lists the calls that an MPI's own mpi.h declares, as the lines that mpi/timed.c includes."""

import re
from collections.abc import Iterator

_DECLARATION = re.compile(r"\bint\s+PMPI_(\w+)\s*\(([^()]*)\)")
# These never wait, and would take many times longer with a wrapper. The clocks return no int, and so are not listed.
_UNTIMED = re.compile(r"T_\w+|\w+_(c2f|f2c|c2f08|f082c|f082f|f2f08|toint|fromint)|Pcontrol")
_NEW_COMMUNICATOR = re.compile(r"\s*MPI_Comm\s*\*")
_ENDS_COMMUNICATOR = ("Comm_free", "Comm_disconnect")


def declared_calls(preprocessed_header: str) -> str:
    parameters_by_name = dict(_DECLARATION.findall(preprocessed_header))
    return "".join(_lines(parameters_by_name))


def _lines(parameters_by_name: dict[str, str]) -> Iterator[str]:
    for name, listed in parameters_by_name.items():
        if _UNTIMED.fullmatch(name):
            continue
        declared = [] if listed.strip() == "void" else listed.split(",")
        words = [f"word{number}" for number in range(len(declared))]
        parameters = ", ".join(f"long {word}" for word in words) or "void"
        signature = f"{name}, ({parameters}), ({', '.join(words)})"
        made = [word for word, parameter in zip(words, declared, strict=True) if _NEW_COMMUNICATOR.match(parameter)]
        if made and name not in _ENDS_COMMUNICATOR:
            yield f"MAKES_COMMUNICATOR({signature}, {made[-1]})\n"
        else:
            yield f"TIMED({signature})\n"
