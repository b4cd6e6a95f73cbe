"""Building programs and recording them, with real compilers and MPI."""

import os
import subprocess
from pathlib import Path

import tracetune
from tests.support.needs import need
from tests.support.sketch import table
from tracetune.analyses.contents.records import marks_of_kind
from tracetune.recorder.compiling import instrumented_command
from tracetune.traces.codes import BLOCKED_REGION, CALL_SITE

EXAMPLES = Path(__file__).parents[2] / "examples"
PROGRAMS = Path(__file__).parents[1] / "recorder" / "programs"

# Lets more ranks than cores run on one machine, also as root, and without spinning.
MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_pml": "ob1",
    "UCX_TLS": "self,sm",
    "OMP_WAIT_POLICY": "passive",
}


def build(folder, compiler, source, *flags, exact=True, ending=".c", **filters):
    """Returns the program, built as by `tracetune cc` if `exact`. `source` is a file, or the program's text."""
    if isinstance(source, str):
        (folder / f"app{ending}").write_text(source)
        source = folder / f"app{ending}"
    variant = "exact" if exact else "plain"
    program = folder / f"{source.stem}-{variant}"
    command = [need(compiler), "-O2", str(source), *flags, "-o", str(program)]
    subprocess.run(instrumented_command(command, **filters) if exact else command, check=True, cwd=folder)
    return program


def record(program, *arguments, launcher=(), threads=1, **options):
    environment = os.environ | MPI_ENVIRONMENT | {"OMP_NUM_THREADS": str(threads)}
    command = [*launcher, program, *arguments]
    target = program.with_suffix(".h5")
    assert tracetune.record(command, target, environment=environment, folder=program.parent, **options) == 0
    return tracetune.open_trace(target)


def mpirun(mpi, ranks):
    """Returns a `launcher` for `record`. `mpi` is "openmpi" or "mpich"."""
    return [need(f"mpirun.{mpi}"), "-n", str(ranks)]


def visits(trace):
    """Returns the visits of each call path that has any. The machine may block a thread at any time, as for a page."""
    counts = table(trace, "visits")
    return {path: count for path, count in counts.items() if count and not path.endswith(BLOCKED_REGION)}


def times_by_path(trace, metric="time", by="callpath"):
    """Unlike `table`, it has plain keys whether or not a sample happened to hit inlined code."""
    frame = tracetune.profile(trace, metric, by)
    return dict(zip(frame.iloc[:, 0], frame[metric].fillna(0), strict=True))


def line_of(source, text):
    """Returns the number of the first line of the file that has this text."""
    return next(number for number, line in enumerate(source.read_text().splitlines(), 1) if text in line)


def call_sites(trace, region):
    """Returns the lines from which the region was called."""
    marks = marks_of_kind(trace, CALL_SITE)
    regions = trace.paths.region[trace.rows.path[marks.row]]
    return {line for line, at in zip(marks.value.tolist(), regions, strict=True) if trace.regions.name[at] == region}
