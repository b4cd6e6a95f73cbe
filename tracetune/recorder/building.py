"""Compiles the run-time with the user's own compiler and MPI, once."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from tracetune.basics.errors import TracetuneError
from tracetune.basics.folders import cache_folder
from tracetune.basics.progress import Progress, silent

SOURCES = Path(__file__).with_name("runtime")
INCLUDE = Path(__file__).with_name("include")
IS_X86 = platform.machine() == "x86_64"
_FLAGS = (
    "-std=gnu11",
    "-O2",
    "-fPIC",
    "-D_GNU_SOURCE",
    "-fvisibility=hidden",
    "-fasynchronous-unwind-tables",
    f"-I{SOURCES}",
)
_LINKING = ("-shared", "-Wl,-z,now")
_MPI_COMPILERS = ("mpicc", "mpicc.openmpi", "mpicc.mpich")

Run = Callable[[Sequence[str | Path]], None]


def c_compiler() -> str:
    for name in (os.environ.get("TRACETUNE_CC"), "cc", "gcc", "clang"):
        if name and (found := shutil.which(name)):
            return found
    raise TracetuneError(
        "recording needs a C compiler, and none was found. Install gcc or clang, or name one in TRACETUNE_CC"
    )


def runtime_library(progress: Progress = silent) -> Path:
    compiler = c_compiler()

    def build(run: Run, target: Path) -> None:
        progress("Compiling the recorder (once)", 0.0)
        own = [file for file in sorted(SOURCES.glob("*.c")) if not file.name.startswith(("mpi_", "stub", "hooks"))]
        run([compiler, *_FLAGS, *["-mgeneral-regs-only"] * IS_X86, "-c", SOURCES / "hooks.c", "-o", "hooks.o"])
        run([compiler, *_FLAGS, *_LINKING, *own, "hooks.o", "-o", target, "-ldl", "-lrt", "-pthread"])

    return built_once("libtracetune", ".so", _identity(compiler), build)


def mpi_libraries(progress: Progress = silent) -> tuple[dict[str, Path], list[str]]:
    """The wrappers for each kind of MPI that has a compiler here, OPENMPI or MPICH; and why any could not be built."""
    given = shlex.split(os.environ.get("MPICC", ""))[-1:]
    libraries: dict[str, Path] = {}
    problems, seen = [], set()
    for compiler in filter(None, map(shutil.which, (*given, *_MPI_COMPILERS))):
        if (identity := _identity(compiler)) in seen:
            continue
        seen.add(identity)

        def build(run: Run, target: Path, compiler: str = compiler) -> None:
            progress(f"Compiling the recorder for {Path(compiler).name} (once)", 0.5)
            run([compiler, *_FLAGS, *_LINKING, *sorted(SOURCES.glob("mpi_*.c")), "-o", target, "-ldl"])

        try:
            library = built_once("libtracetune-mpi", ".so", identity, build)
        except TracetuneError as error:
            problems.append(str(error))
        else:
            libraries.setdefault("OPENMPI" if b"ompi_mpi_comm_world" in library.read_bytes() else "MPICH", library)
    return libraries, problems


def stub_object(include: Sequence[str], exclude: Sequence[str]) -> Path:
    compiler = c_compiler()
    texts = {"INCLUDE": "\n".join(include), "EXCLUDE": "\n".join(exclude)}
    header = "".join(f'#define TRACETUNE_{key} "{c_string(text)}"\n' for key, text in texts.items())

    def build(run: Run, target: Path) -> None:
        target.with_name("filters.h").write_text(header)
        run([compiler, *_FLAGS, "-I.", "-c", SOURCES / "stub.c", "-o", target])

    return built_once("stub", ".o", (_identity(compiler), header), build)


def c_string(text: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in os.fsencode(text))


def _identity(program: str) -> tuple[str, int]:
    real = Path(program).resolve()
    return str(real), real.stat().st_mtime_ns


@cache
def _sources_digest() -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(SOURCES.glob("*.[ch]")))).hexdigest()


def built_once(name: str, ending: str, facts: object, build: Callable[[Run, Path], None]) -> Path:
    """Parallel builds may race for it, so it is renamed into place."""
    digest = hashlib.sha256(
        repr((facts, _sources_digest(), platform.machine(), os.confstr("CS_GNU_LIBC_VERSION"))).encode()
    )
    target = cache_folder("recorder") / f"{name}-{digest.hexdigest()[:16]}{ending}"
    if target.exists():
        return target
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:

        def run(command: Sequence[str | Path]) -> None:
            result = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace", check=False)
            if result.returncode:
                lines = result.stderr.strip().splitlines() or [f"exit status {result.returncode}"]
                cause = next((line for line in lines if "error" in line), lines[-1])
                raise TracetuneError(f"{command[0]} cannot compile the recorder: {cause}")

        build(run, Path(scratch, target.name))
        Path(scratch, target.name).replace(target)
    return target
