"""The run-time's format.h and the reader's layout.py describe the same files."""

import re
import struct
import subprocess

import pytest

from tracetune.readers.recording import layout
from tracetune.readers.recording.upgrades import current_version
from tracetune.recorder.building import SOURCES
from tracetune.traces.codes import PartnerRole


@pytest.mark.parametrize("codes", [layout.Record, layout.Subject])
def test_the_reader_has_the_run_times_codes(codes):
    header = (SOURCES / "format.h").read_text()
    listed = re.search(rf"enum {codes.__name__.lower()} {{(.*?)}}", header, re.DOTALL)[1]
    assert list(enumerate(re.findall(r"\w+", listed))) == [(code.value, code.name) for code in codes]


def facts_of_struct(name, fields):
    codes = ""
    for field in fields:
        codes += field.code
        offset = struct.calcsize(codes) - struct.calcsize(field.code)
        yield f"offsetof(struct {name}, {field.name}) == {offset}"
    yield f"sizeof(struct {name}) == {struct.calcsize(codes)}"


def test_the_reader_has_the_run_times_version_and_structs():
    facts = [
        f"FORMAT_VERSION == {current_version()}",
        f"THREAD_HEADER_BYTES == {layout.THREAD_HEADER_BYTES}",
        *(f"{kind.name}_REQUEST == {kind.value}" for kind in layout.RequestKind),
        *(f"{kind.name}_LOCK == {kind.value}" for kind in layout.LockKind),
        *(f"{step.name}_THREAD == {step.value}" for step in layout.ThreadStep),
        *(f"{role.name} == {role.value}" for role in PartnerRole),
        *(f"{name} == {getattr(layout, name)}" for name in ("HIDDEN_ID", "PYTHON_ADDRESS_BIT", "PYTHON_LINE_BITS")),
        *facts_of_struct("process", layout.PROCESS_FIELDS),
        *facts_of_struct("thread_header", layout.THREAD_HEADER_FIELDS),
    ]
    lines = ["#include <stddef.h>", '#include "format.h"', *(f'_Static_assert({fact}, "{fact}");' for fact in facts)]
    command = ["gcc", "-fsyntax-only", f"-I{SOURCES}", "-x", "c", "-"]
    result = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
