"""Runs the benchmarks, prints each figure beside its target, and fails if one is missed."""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import (
    adaptive,
    analysis,
    formats,
    frames,
    libraries,
    load,
    predictions,
    real_tuning,
    recorder,
    remedies,
    scale,
    shapes,
    tuning,
)
from benchmarks.real_programs import REAL_PROGRAMS
from tracetune.readers.otf2.archive import locate_archive

ON_A_TRACE = {
    "load": load.run,
    "frames": frames.run,
    "formats": formats.run,
    "analysis": analysis.run,
}
WITHOUT_A_TRACE = {
    "recorder": recorder.run,
    "tuning": tuning.run,
    "remedies": remedies.run,
    "predictions": predictions.run,
    "real": real_tuning.run,
    "adaptive": adaptive.run,
    "libraries": libraries.run,
    "scale": scale.run,
    "shapes": shapes.run,
}


def _anchor(given: Path | None, scratch: Path) -> Path:
    if given is None:
        from benchmarks.generate import generate

        return generate(scratch / "generated")
    if given.is_file() and tarfile.is_tarfile(given):
        (scratch / "unpacked").mkdir()
        subprocess.run(["tar", "-xf", given.absolute()], cwd=scratch / "unpacked", check=True)
        given = next((scratch / "unpacked").rglob("*.otf2"), given)
    source = locate_archive(given.resolve())
    if not source:
        sys.exit(f"{given}: no OTF2 archive")
    return source.path


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--only", choices=[*ON_A_TRACE, *WITHOUT_A_TRACE])
    parser.add_argument("--trace", type=Path, help="an OTF2 archive, or a tar file of one; by default one is generated")
    parser.add_argument(
        "--sources", type=Path, help="has the unpacked packages for `real`; by default Debian gives them"
    )
    parser.add_argument("--programs", nargs="+", choices=REAL_PROGRAMS, default=(), help="those of `real` to run")
    arguments = parser.parse_args()
    WITHOUT_A_TRACE["real"] = partial(real_tuning.run, arguments.sources, arguments.programs)
    names = [arguments.only] if arguments.only else [*ON_A_TRACE, *WITHOUT_A_TRACE]
    missed = False
    with tempfile.TemporaryDirectory(prefix="tracetune-bench-") as scratch:
        os.environ["TRACETUNE_HOME"] = scratch
        print(f"{os.cpu_count()} cores")
        if arguments.only not in WITHOUT_A_TRACE:
            anchor = _anchor(arguments.trace, Path(scratch))
            size = sum(file.stat().st_size for file in anchor.parent.rglob("*.evt"))
            print(f"{arguments.trace or 'A generated trace'}: {size / 1e6:.0f} MB of events")
        for name in names:
            print(name)
            figures = ON_A_TRACE[name](anchor) if name in ON_A_TRACE else WITHOUT_A_TRACE[name]()
            for figure in figures:
                print(figure, flush=True)
                missed |= figure.missed
    return int(missed)


sys.exit(main())
