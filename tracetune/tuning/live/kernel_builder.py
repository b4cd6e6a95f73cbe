"""Builds a program with its kernel in a shared library, and further versions of that library to swap in."""

import re
import time
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.live.link import Link
from tracetune.tuning.toolchain.binaries import fingerprint

_GUESSED_BUILD_S = 0.3
# A library calls its own functions, not those of an older version, but uses the global variables that the program has.
_AS_LIBRARY = ("-fPIC", "-fno-semantic-interposition", "-shared", "-Wl,-Bsymbolic-functions")
# A variable in the listing of `objdump -t`: its binding, which is l for local or g for global, and its name.
_VARIABLE = re.compile(r"^\w+ ([lg]) {5}[O ] \.[tl]?(?:bss|data)\s.*?(\S+)$", re.MULTILINE)
# Static variables with these prefixes belong to the compiler and its run-time, not to the user.
_COMPILER_PREFIXES = ("completed.", "_", "dtor_idx", ".gomp", "DW.")


class KernelBuilder:
    def __init__(self, tools: Toolbox, kernel: str, link: Link) -> None:
        """`kernel` is the kernel's source file, or empty if there is none."""
        self.tools = tools
        self.kernel = kernel
        self.build_seconds = _GUESSED_BUILD_S  # how long the latest build of the kernel took
        self._link = link
        self._builds = 0

    def build_program(self) -> Path | None:
        """Builds the program with the baseline's flags. Returns None if it has no sources, as it is built already."""
        tools = self.tools
        if self.kernel and not (tools.folder / self.kernel).is_file():
            raise FileError(tools.folder / self.kernel, "no such source file")
        sources = [source for source in tools.experiment.sources if source != self.kernel]
        if not sources:
            return None
        flags = tools.experiment.baseline
        libraries = [self.build_kernel(flags)] if self.kernel else []
        program = tools.work / Path(sources[0]).stem
        # With -rdynamic, a kernel that is loaded later finds the program's global variables.
        tools.compile(sources[0], flags, *sources, *libraries, "-rdynamic", "-o", program, *tools.libraries)
        return program

    def build_kernel(self, flags: str) -> Path:
        """Builds the kernel as a new shared library. Raises a `FileError` if a swap would lose its state."""
        began = time.monotonic()
        self._builds += 1
        library = self.tools.work / f"kernel-{self._builds}.so"
        self.tools.compile(self.kernel, flags, *_AS_LIBRARY, self.kernel, "-o", library, *self.tools.libraries)
        self._check_variables(library)
        self.build_seconds = time.monotonic() - began
        return library

    def is_new(self, library: Path, must_call: str) -> bool:
        """Whether a library has code that no earlier one had, and an import that matches the pattern."""
        digests = [fingerprint([built], self.tools.work).digest for built in self.tools.work.glob("kernel-*.so")]
        if digests.count(fingerprint([library], self.tools.work).digest) > 1:
            return False
        return not must_call or bool(re.search(must_call, self.tools.run(self.kernel, ["objdump", "-T", library])))

    def _check_variables(self, library: Path) -> None:
        # nm would first load the linker's plugins, while the program waits for its faster kernel.
        listing = self.tools.run(self.kernel, ["objdump", "-t", library])
        for binding, name in _VARIABLE.findall(listing):
            if binding == "g":
                self._link.require_variable(name)
            elif not name.startswith(_COMPILER_PREFIXES):
                problem = f"a swap would lose the value of its static variable {name}; make that global"
                raise FileError(self.kernel, problem)
