"""The findings of the programs in tests/programs/KIND/, each of which is slow for one reason.

A program marks the line that its finding must name with the comment `CAUSE`. Its mended twin is another file, or the
same file built with -DMENDED.
"""

import subprocess
from pathlib import Path

from tests.support.needs import need
from tests.support.recording import record
from tracetune.analyses.findings import search
from tracetune.analyses.selection.selection import Scope

PROGRAMS = Path(__file__).parents[1] / "programs"

_DRIVERS = {
    "gcc": {".c": "gcc", ".cpp": "g++", ".f90": "gfortran"},
    "clang": {".c": "clang", ".cpp": "clang++"},
}


def built(folder, program, family="gcc", *flags):
    """`program` is a name such as "division/mean.c". Flags come after `-O2 -g`, and so can overrule those."""
    source = PROGRAMS / program
    driver = need(_DRIVERS[family][source.suffix.lower()])
    binary = folder / "".join([source.stem, "-", family, *flags]).replace("/", "_").replace(".", "_")
    subprocess.run([driver, "-O2", "-g", source, *flags, "-lm", "-o", binary], check=True, cwd=folder)
    return binary


def findings_of(trace):
    """The `Finding`s, best first. `descheduled` is left out, because the tests' machine may be busy."""
    return [finding for finding in search.findings([(trace, Scope())]) if finding.kind != "descheduled"]


def diagnose(folder, program, family="gcc", *flags, **options):
    """Builds the program, records it with the `options` of `recording.record`, and returns its findings."""
    return findings_of(record(built(folder, program, family, *flags), **options))


def marked_line(program, marker="CAUSE"):
    lines = (PROGRAMS / program).read_text().splitlines()
    (number,) = [number for number, text in enumerate(lines, start=1) if marker in text]
    return number


def assert_blames(finding, kind, program, marker="CAUSE"):
    place = (Path(finding.file or "").name, finding.line)
    assert (finding.kind, *place) == (kind, Path(program).name, marked_line(program, marker)), finding.title
