"""Seeded damage to every kind of file: each ends in a result or in one clear message."""

import gzip
import os
import random
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import tracetune
from tests.readers import test_contract as formats
from tests.support.archives import converted, copy_of_demo
from tests.support.corpus import DATA
from tests.support.recording import build
from tests.support.sketch import table
from tracetune.readers.common.source import Unreadable
from tracetune.recorder.options import Options
from tracetune.recorder.recording import Recording
from tracetune.saved_views.binding import bind
from tracetune.saved_views.files import load_view
from tracetune.traces.building.merge import NoEvents
from tracetune.tuning.experiments.experiment import load_experiment
from tracetune.tuning.knowledge.files import read_entries
from tracetune.tuning.reporting import reports
from tracetune.tuning.results.database import Results

SEEDS = int(os.environ.get("TRACETUNE_MUTATIONS", 16))


def truncate(content, chance):
    return content[: chance.randrange(len(content))]


def overwrite(content, chance):
    at, count = chance.randrange(len(content)), chance.choice([1, 1, 4, 64])
    return content[:at] + chance.randbytes(count) + content[at + count :]


def wrong_id(content, chance):
    numbers = list(re.finditer(rb"[0-9]+", content))
    if b"\0" in content or not numbers:
        at = chance.randrange(len(content))
        return content[:at] + bytes([chance.choice([0, 1, 127, 255])]) + content[at + 1 :]
    found = chance.choice(numbers)
    return (
        content[: found.start()]
        + chance.choice([b"0", b"-1", b"77", b"4294967296", b"9" * 30, b"1e999"])
        + content[found.end() :]
    )


def mutants(folder, count=SEEDS):
    """Damages one file in the folder at a time, and yields how."""
    files = sorted(file for file in folder.rglob("*") if file.is_file() and file.stat().st_size)
    for seed in range(count):
        chance = random.Random(seed)
        file, how = chance.choice(files), [truncate, overwrite, wrong_id, None][seed % (3 + (len(files) > 1))]
        content = file.read_bytes()
        file.write_bytes(how(content, chance)) if how else file.unlink()
        yield seed, file, how
        file.write_bytes(content)


def gzipped(folder):
    file = formats.paraver(folder)
    file.write_bytes(gzip.compress(file.read_bytes()))
    return file


def store(folder):
    tracetune.convert(converted(copy_of_demo(folder.parent, 2)), folder / "run.h5")
    return folder / "run.h5"


def recording(folder):
    program = build(
        folder.parent,
        "gcc",
        "__attribute__((noinline)) int f(int x) { return x; } int main(int c) { return f(c) - 1; }",
    )
    made = Recording([str(program)], folder / "t.h5", Options(buffer_mb=0.01))
    made.run_in_place_of_us()
    return made.folder


@pytest.mark.parametrize(
    "write",
    [
        formats.otf2,
        copy_of_demo,
        formats.paraver,
        gzipped,
        formats.chrome,
        formats.compound,
        formats.pandas_fixed,
        store,
        recording,
    ],
)
def test_traces(write, tmp_path):
    (folder := tmp_path / "run").mkdir()
    path = write(folder)
    whole, outcomes = table(tracetune.open_trace(path)), set()
    # What a C library reads may crash it, so that goes through the converting process, as it does for users.
    is_ours = write in (formats.paraver, gzipped, formats.chrome, recording)
    for seed, file, how in mutants(folder, SEEDS * 2 if is_ours else SEEDS // 4):
        try:
            trace = converted(path) if is_ours else tracetune.open_trace(path)
        except (tracetune.FileError, Unreadable, NoEvents, FileNotFoundError) as error:
            assert "\n" not in str(error) and "the reader failed" not in str(error), seed
            outcomes.add("message")
            continue
        tracetune.findings(trace)
        outcomes.add("result")
        is_detectable = write in (gzipped, store) or how in (truncate, None)
        if is_detectable and file.suffix not in (".pcf", ".prv", ".maps") and table(trace) != whole:
            assert trace.header.warnings, (seed, file.name)
    assert outcomes


def use_view(file, trace):
    bind(load_view(file), trace)


def use_results(file, _):
    results = Results(file.parent)
    reports.trials_sheet(results), reports.best_so_far(results), reports.effects(results)
    return results.verdict and reports.explanation(results)


STORED = {
    "view-v1.toml": use_view,
    "experiment-v1.toml": lambda file, _: load_experiment(file).commands(),
    "knowledge-v1.jsonl": lambda file, _: read_entries(file),
    "results-v1/results.sqlite": use_results,
}


@pytest.mark.parametrize("name", STORED)
def test_stored_files(name, tmp_path, jacobi):
    file, messages = Path(shutil.copy(DATA / name, tmp_path)), 0
    for seed, _, _ in mutants(tmp_path, SEEDS * 10):
        try:
            STORED[name](file, jacobi[2])
        except tracetune.FileError as error:
            assert file.name in str(error), seed
            messages += 1
    assert messages > SEEDS


def test_formulas(jacobi):
    text, worked = b'x = (mpi_wait where inside("solve")) / time; max(x, 1e-3) * visits where duration > 1ms', 0
    for seed in range(SEEDS * 20):
        chance = random.Random(seed)
        with suppress(tracetune.UsageError):
            tracetune.profile(
                jacobi[1], [chance.choice([truncate, overwrite, wrong_id])(text, chance).decode("latin-1")]
            )
            worked += 1
    assert worked
