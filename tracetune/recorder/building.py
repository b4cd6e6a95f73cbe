"""Compiles the recorder's run-time with the user's own compiler and MPI, and caches the result."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from tracetune.basics.errors import TracetuneError
from tracetune.basics.folders import cache_folder
from tracetune.basics.progress import Progress, silent
from tracetune.recorder.mpi_calls import declared_calls

SOURCES = Path(__file__).with_name("runtime")
MPI_SOURCES = Path(__file__).with_name("mpi")
INCLUDE = Path(__file__).with_name("include")
IS_X86 = platform.machine() == "x86_64"

# There is no -Werror here: a new warning of a future compiler must not stop a user from recording.
COMPILER_FLAGS = (
    "-std=gnu11",
    "-O2",
    "-fPIC",
    "-D_GNU_SOURCE",
    "-fvisibility=hidden",
    "-fasynchronous-unwind-tables",
    f"-I{SOURCES}",
)
_LINKER_FLAGS = ("-shared", "-Wl,-z,now")
# These must leave the vector registers alone; runtime/preserving.c says why.
_ON_THE_HOOKS_PATH = ("hooks.c", "preserving.c", "showing.c", "stack.c")
_MPI_COMPILERS = ("mpicc", "mpicc.openmpi", "mpicc.mpich")

# Runs a compiler's command line in the build's scratch folder, and raises a TracetuneError if it fails.
Run = Callable[[Sequence[str | Path]], None]


def c_compiler() -> str:
    """Returns the path of the C compiler: the one that TRACETUNE_CC names, or else the first usual one on PATH."""
    for name in (os.environ.get("TRACETUNE_CC"), "cc", "gcc", "clang"):
        path = shutil.which(name) if name else None
        if path:
            return path
    raise TracetuneError(
        "recording needs a C compiler, and none was found. Install gcc or clang, or name one in TRACETUNE_CC"
    )


def runtime_library(progress: Progress = silent) -> Path:
    """Returns the library that is preloaded into every recorded process."""
    compiler = c_compiler()

    def build(run: Run, target: Path) -> None:
        progress("Compiling the recorder (once)", 0.0)
        compile_runtime(compiler, run, target)

    return built_once("libtracetune", ".so", _identity(compiler), build)


def compile_runtime(compiler: str, run: Run, target: Path) -> None:
    on_hooks_path = [SOURCES / name for name in _ON_THE_HOOKS_PATH]
    run([compiler, *COMPILER_FLAGS, *(["-mgeneral-regs-only"] if IS_X86 else []), "-c", *on_hooks_path])
    objects = [file.with_suffix(".o").name for file in on_hooks_path]

    sources = [file for file in sorted(SOURCES.glob("*.c")) if file not in (*on_hooks_path, SOURCES / "stub.c")]
    run([compiler, *COMPILER_FLAGS, *_LINKER_FLAGS, *sources, *objects, "-o", target, "-ldl", "-lrt", "-pthread"])


def compile_mpi_wrappers(mpi_compiler: Sequence[str], run: Run, folder: Path) -> list[str]:
    """Returns the names of the object files. `folder` is where `run` works."""
    (folder / "header.c").write_text("#include <mpi.h>\n")
    run([*mpi_compiler, "-E", "header.c", "-o", "header.i"])
    (folder / "declared_calls.h").write_text(declared_calls((folder / "header.i").read_text(errors="replace")))
    sources = sorted(MPI_SOURCES.glob("*.c"))
    # There are some thousand small functions, which -O2 would only take longer to compile.
    run([*mpi_compiler, *COMPILER_FLAGS, "-O1", "-I.", "-c", *sources])
    return [file.with_suffix(".o").name for file in sources]


def mpi_libraries(progress: Progress = silent, beside: Sequence[Path] = ()) -> tuple[dict[str, Path], list[str]]:
    """Builds the MPI wrappers with each MPI compiler on the PATH, and with any that lies `beside` these programs.

    Returns the libraries by their kind of MPI, "OPENMPI" or "MPICH", and a message for each build that failed.
    """

    def build(compiler: str, run: Run, target: Path) -> None:
        progress(f"Compiling the recorder for {Path(compiler).name} (once)", 0.5)
        objects = compile_mpi_wrappers(_working_command(compiler), run, target.parent)
        # MPI is not linked in: the program's own serves, whatever its file is called.
        run([c_compiler(), *_LINKER_FLAGS, *objects, "-o", target, "-ldl"])

    def library_of(compiler: str) -> Path:
        return built_once("libtracetune-mpi", ".so", _identity(compiler), partial(build, compiler))

    with ThreadPoolExecutor() as pool:
        builds = [pool.submit(library_of, compiler) for compiler in _mpi_compilers(beside)]
    libraries: dict[str, Path] = {}
    problems = []
    for finished in builds:
        try:
            library = finished.result()
        except TracetuneError as error:
            problems.append(str(error))
        else:
            kind = "OPENMPI" if b"ompi_mpi_comm_world" in library.read_bytes() else "MPICH"
            libraries.setdefault(kind, library)
    return libraries, problems


def _working_command(mpi_compiler: str) -> list[str]:
    """An mpicc from a package, such as conda's, may name a compiler that is not installed. Ours then serves."""
    shown = subprocess.run([mpi_compiler, "-show"], capture_output=True, text=True, errors="replace", check=False)
    words = shown.stdout.split()
    if shown.returncode == 0 and words and not shutil.which(words[0]):
        return [c_compiler(), *(word for word in words if word.startswith("-I"))]
    return [mpi_compiler]


def _mpi_compilers(beside: Sequence[Path]) -> list[str]:
    """Returns the path of each distinct MPI compiler, beginning with the one that MPICC names."""
    # The compiler is MPICC's last word, as in MPICC="tracetune cc mpicc".
    preferred = shlex.split(os.environ.get("MPICC", ""))[-1:]
    neighbours = [str(program.with_name("mpicc")) for program in beside]
    by_identity: dict[tuple[str, int], str] = {}
    for name in (*preferred, *neighbours, *_MPI_COMPILERS):
        path = shutil.which(name)
        if path:
            by_identity.setdefault(_identity(path), path)
    return list(by_identity.values())


def stub_object(include: Sequence[str], exclude: Sequence[str]) -> Path:
    """Returns the object file that `tracetune cc` links into a program. It carries the function filters."""
    compiler = c_compiler()
    header = filters_header(include, exclude)

    def build(run: Run, target: Path) -> None:
        target.with_name("filters.h").write_text(header)
        run([compiler, *COMPILER_FLAGS, "-I.", "-c", SOURCES / "stub.c", "-o", target])

    return built_once("stub", ".o", (_identity(compiler), header), build)


def filters_header(include: Sequence[str], exclude: Sequence[str]) -> str:
    """Returns the text of the filters.h that stub.c includes."""
    included = c_string("\n".join(include))
    excluded = c_string("\n".join(exclude))
    return f'#define TRACETUNE_INCLUDE "{included}"\n#define TRACETUNE_EXCLUDE "{excluded}"\n'


def c_string(text: str) -> str:
    """Escapes every byte of the text, so that it can stand between the quotes of a C string literal."""
    return "".join(f"\\{byte:03o}" for byte in os.fsencode(text))


def built_once(name: str, ending: str, facts: object, build: Callable[[Run, Path], None]) -> Path:
    """Returns a compiled file from the cache, after calling `build` to make it if it is not there yet.

    `facts` is whatever the file depends on, apart from the run-time's sources, the processor and the C library.
    Several processes may build the same file at once, so each works in a scratch folder and renames its result.
    """
    key = (facts, _sources_digest(), platform.machine(), os.confstr("CS_GNU_LIBC_VERSION"))
    digest = hashlib.sha256(repr(key).encode()).hexdigest()
    target = cache_folder("recorder") / f"{name}-{digest[:16]}{ending}"
    if target.exists():
        return target
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        unfinished = Path(scratch, target.name)
        build(partial(_run_compiler, folder=scratch), unfinished)
        unfinished.replace(target)
    return target


def _run_compiler(command: Sequence[str | Path], folder: str) -> None:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        lines = result.stderr.strip().splitlines() or [f"exit status {result.returncode}"]
        cause = next((line for line in lines if "error" in line), lines[-1])
        raise TracetuneError(f"{command[0]} cannot compile the recorder: {cause}")


def _identity(program: str) -> tuple[str, int]:
    """Returns a value that changes when the program is replaced or updated."""
    real_path = Path(program).resolve()
    return str(real_path), real_path.stat().st_mtime_ns


@cache
def _sources_digest() -> str:
    sources = [*sorted(SOURCES.glob("*.[ch]")), *sorted(MPI_SOURCES.glob("*.[ch]")), SOURCES.with_name("mpi_calls.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()
