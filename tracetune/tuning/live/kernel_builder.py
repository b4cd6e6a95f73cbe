"""Builds a program with its kernel in a shared library, and further versions of that library to swap in."""

import re
import time
from itertools import count
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.live.link import Link
from tracetune.tuning.toolchain.binaries import fingerprint

_GUESSED_BUILD_S = 0.3
# A library calls its own functions, not those of an older version, but uses the global variables that the program has.
_AS_LIBRARY = ("-fPIC", "-fno-semantic-interposition", "-shared", "-Wl,-Bsymbolic-functions", "-Wl,-z,now")
# A kernel that is loaded later finds the program's globals, and no call writes the address of a library's function.
_SHARING_GLOBALS = ("-rdynamic", "-Wl,-z,now")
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
        self._numbers = count(1)

    def build_program(self) -> Path | None:
        """Builds the program with the baseline's flags. Returns None if it has no sources, as it is built already."""
        tools = self.tools
        if self.kernel and not (tools.folder / self.kernel).is_file():
            raise FileError(tools.folder / self.kernel, "no such source file")
        if tools.experiment.build:
            program = tools.link({}, *_SHARING_GLOBALS)
            if self.kernel:
                self.build_kernel(tools.experiment.baseline)  # later builds are compared with its code
            return program
        if not [source for source in tools.experiment.sources if source != self.kernel]:
            return None
        libraries = {self.kernel: self.build_kernel(tools.experiment.baseline)} if self.kernel else {}
        return tools.link(libraries, *_SHARING_GLOBALS)

    def build_kernel(self, flags: str) -> Path:
        """Builds the kernel as a new shared library. Raises a `FileError` if a swap would lose its state."""
        began = time.monotonic()
        library = self.tools.work / f"kernel-{next(self._numbers)}.so"
        self.tools.compile(self.kernel, flags, *_AS_LIBRARY, "-o", library, *self.tools.libraries)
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
