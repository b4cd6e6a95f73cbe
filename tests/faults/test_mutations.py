"""Seeded damage to every kind of file. Each attempt to use it must end in a result or in one clear message."""

import gzip
import os
import random
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import tracetune
from tests.support import samples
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
from tracetune.tuning.reporting import plot_data, reports, verdicts
from tracetune.tuning.results.database import Results

SEEDS = int(os.environ.get("TRACETUNE_MUTATIONS", 16))


def truncate(content, rng):
    return content[: rng.randrange(len(content))]


def overwrite(content, rng):
    start = rng.randrange(len(content))
    count = rng.choice([1, 1, 4, 64])
    return content[:start] + rng.randbytes(count) + content[start + count :]


def wrong_id(content, rng):
    """Puts an extreme value in the place of a number of a text, or of a byte of a binary file."""
    numbers = list(re.finditer(rb"[0-9]+", content))
    if b"\0" in content or not numbers:
        position = rng.randrange(len(content))
        return content[:position] + bytes([rng.choice([0, 1, 127, 255])]) + content[position + 1 :]
    number = rng.choice(numbers)
    extreme = rng.choice([b"0", b"-1", b"77", b"4294967296", b"9" * 30, b"1e999"])
    return content[: number.start()] + extreme + content[number.end() :]


EDITS = [truncate, overwrite, wrong_id]
DELETE = "delete"


def mutants(folder, count):
    """Damages one file in the folder at a time. Yields the seed, the file and the damage, and then restores it."""
    files = sorted(file for file in folder.rglob("*") if file.is_file() and file.stat().st_size)
    damages = [*EDITS, DELETE] if len(files) > 1 else EDITS
    for seed in range(count):
        rng = random.Random(seed)
        file = rng.choice(files)
        damage = damages[seed % len(damages)]
        content = file.read_bytes()
        if damage == DELETE:
            file.unlink()
        else:
            file.write_bytes(damage(content, rng))
        yield seed, file, damage
        file.write_bytes(content)


def gzipped(folder):
    file = samples.paraver(folder)
    file.write_bytes(gzip.compress(file.read_bytes()))
    return file


def store(folder):
    tracetune.convert(converted(copy_of_demo(folder.parent, 2)), folder / "run.h5")
    return folder / "run.h5"


def recording(folder):
    code = "__attribute__((noinline)) int f(int x) { return x; } int main(int c) { return f(c) - 1; }"
    program = build(folder.parent, "gcc", code)
    run = Recording([str(program)], folder / "t.h5", Options(buffer_mb=0.01))
    run.run_in_place_of_us()
    return run.folder


FIRST_SAMPLES = [of_format[0] for of_format in samples.SAMPLES.values()]
# What a C library reads may crash it, so that goes through the converting process, as it does for users. The rest is
# read in this process, which is fast enough for many more seeds.
READ_BY_OUR_CODE = [*(sample.write for sample in FIRST_SAMPLES if sample.is_text), gzipped, recording]
READ_BY_A_LIBRARY = [
    *(sample.write for sample in FIRST_SAMPLES if not sample.is_text),
    copy_of_demo,
    samples.pandas_fixed,
    store,
]
WITH_CHECKSUMS = (gzipped, store)
ENDINGS_THAT_CAN_HIDE_A_CUT = (".pcf", ".prv", ".maps", ".perf", ".folded", ".csv")


@pytest.mark.parametrize("write", READ_BY_OUR_CODE + READ_BY_A_LIBRARY)
def test_traces(write, tmp_path):
    folder = tmp_path / "run"
    folder.mkdir()
    path = write(folder)
    undamaged = table(tracetune.open_trace(path))
    read = converted if write in READ_BY_OUR_CODE else tracetune.open_trace
    count = SEEDS * 2 if write in READ_BY_OUR_CODE else SEEDS // 4

    outcomes = set()
    for seed, file, damage in mutants(folder, count):
        try:
            trace = read(path)
        except (tracetune.FileError, Unreadable, NoEvents, FileNotFoundError) as error:
            assert "\n" not in str(error), seed
            assert "the reader failed" not in str(error), seed
            outcomes.add("message")
            continue
        tracetune.findings(trace)
        outcomes.add("result")
        is_detectable = write in WITH_CHECKSUMS or damage in (truncate, DELETE)
        if is_detectable and file.suffix not in ENDINGS_THAT_CAN_HIDE_A_CUT and table(trace) != undamaged:
            assert trace.header.warnings, (seed, file.name)
    assert outcomes


def use_view(file, trace):
    bind(load_view(file), trace)


def use_experiment(file, _trace):
    load_experiment(file).commands()


def use_knowledge(file, _trace):
    read_entries(file)


def use_results(file, _trace):
    results = Results(file.parent)
    reports.trials_sheet(results)
    plot_data.best_so_far(results)
    plot_data.effects(results)
    if results.verdict:
        verdicts.explanation(results)


USE_OF_STORED_FILE = {
    "view-v1.toml": use_view,
    "experiment-v1.toml": use_experiment,
    "knowledge-v1.jsonl": use_knowledge,
    "results-v1/results.sqlite": use_results,
}


@pytest.mark.parametrize("name", USE_OF_STORED_FILE)
def test_stored_files(name, tmp_path, jacobi):
    file = Path(shutil.copy(DATA / name, tmp_path))
    message_count = 0
    for seed, _, _ in mutants(tmp_path, SEEDS * 10):
        try:
            USE_OF_STORED_FILE[name](file, jacobi[2])
        except tracetune.FileError as error:
            assert file.name in str(error), seed
            message_count += 1
    assert message_count > SEEDS


def test_formulas(jacobi):
    formula = b'x = (mpi_wait where inside("solve")) / time; max(x, 1e-3) * visits where duration > 1ms'
    result_count = 0
    for seed in range(SEEDS * 20):
        rng = random.Random(seed)
        edit = rng.choice(EDITS)
        damaged = edit(formula, rng).decode("latin-1")
        with suppress(tracetune.UsageError):
            tracetune.profile(jacobi[1], [damaged])
            result_count += 1
    assert result_count
