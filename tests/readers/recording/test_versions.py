"""Recordings of every released version open whole, also after the format has grown."""

import json
import tarfile
from dataclasses import replace

import numpy as np
import pytest

from tests.support.archives import converted
from tests.support.corpus import DATA
from tests.support.sketch import table
from tracetune.readers.common.source import Unreadable
from tracetune.readers.recording import layout, thread_log, upgrades
from tracetune.readers.recording.files import MANIFEST
from tracetune.readers.recording.layout import Field, Record, Subject
from tracetune.readers.recording.processes import read_processes
from tracetune.readers.recording.thread_log import ThreadLog
from tracetune.readers.recording.upgrades import Upgrade

NAMES = ["exact", "sampled", "mpi"]


@pytest.fixture
def frozen(tmp_path):
    """Unpacks a frozen recording, and returns the folder of its raw files."""

    def unpack(name):
        folder = tmp_path / name
        (folder / "raw").mkdir(parents=True)
        with tarfile.open(DATA / "recordings-v1" / f"{name}.tar.xz") as archive:
            for member in archive:
                content = archive.extractfile(member).read()
                if member.name.endswith(".maps"):
                    content = content.replace(b"/PROGRAMS", bytes(folder))
                (folder / member.name).write_bytes(content)
        return folder / "raw"

    return unpack


def batches(raw):
    for process in read_processes(sorted(raw.iterdir())):
        for file in process.threads:
            yield from ThreadLog(file, process.version).batches()


def assert_has_the_released_values(raw):
    trace = converted(raw)
    released = json.loads(raw.with_name("values.json").read_text())
    for key, value in released.pop("header").items():
        assert getattr(trace.header, key) == (tuple(value) if key == "warnings" else value), key
    for name, columns in released.items():
        for column, expected in columns.items():
            actual = np.asarray(getattr(getattr(trace, name), column))
            if actual.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, rtol=1e-12, err_msg=f"{name}.{column}")
            else:
                assert actual.tolist() == expected, f"{name}.{column}"


@pytest.mark.parametrize("name", NAMES)
def test_every_value_comes_back(frozen, name):
    assert_has_the_released_values(frozen(name))


def test_the_values_are_those_of_the_programs(frozen):
    exact = converted(frozen("exact"))
    assert table(exact, "visits")["main/a marked region/tiny"] == 10_000
    assert table(exact)["main/nap"] == pytest.approx(5, abs=0.001)
    assert exact.file_transfers.bytes.tolist() == [5000, 3000]

    mpi = converted(frozen("mpi"))
    assert mpi.sends.tag.tolist() == [11, 12, 13, 13, 14]
    assert mpi.sends.bytes.tolist() == [4, 8, 12, 12, 16]
    assert mpi.collectives.root.tolist() == [1, 0, 1, 0]
    assert mpi.seconds(mpi.duration) < 1


def test_what_version_1_did_not_measure_is_absent(frozen):
    trace = converted(frozen("sampled"))
    assert not {"system_time", "descheduled_time", "blocked_time", "write-calls"} & set(trace.counters.name)
    assert not trace.regions.inlined.any()
    assert not trace.locations.service.any()
    assert len(trace.processors) == 0


def test_the_frozen_recordings_hold_all_that_version_1_has(frozen):
    kinds = set()
    subjects = set()
    for name in NAMES:
        for batch in batches(frozen(name)):
            kinds.update(batch.kind.tolist())
            subjects.update(batch.of(Record.DEFINE).fields(Record.DEFINE)["subject"].tolist())
    assert kinds == set(range(Record.SKIP, Record.COMPLETE + 1))
    assert subjects == set(range(Subject.TASKWAIT + 1))


@pytest.mark.parametrize("name", ["sampled", "mpi"])
def test_records_may_straddle_batches(frozen, name, monkeypatch):
    monkeypatch.setattr(thread_log, "_WORDS_PER_BATCH", 23)
    assert_has_the_released_values(frozen(name))


@pytest.fixture
def grown_format(monkeypatch):
    """Makes a next version, with a new first field in each record and header. The process's follows the version."""
    new_field = Field("new", default=-7, since=upgrades.current_version() + 1)
    monkeypatch.setattr(upgrades, "UPGRADES", [*upgrades.UPGRADES, Upgrade()])
    for kind, fields in layout.RECORD_FIELDS.items():
        monkeypatch.setitem(layout.RECORD_FIELDS, kind, [new_field, *fields])
    layout.THREAD_HEADER_FIELDS.insert(0, new_field)
    layout.PROCESS_FIELDS.insert(1, new_field)
    yield
    layout.THREAD_HEADER_FIELDS.remove(new_field)
    layout.PROCESS_FIELDS.remove(new_field)


@pytest.mark.parametrize("name", NAMES)
def test_new_fields_get_their_defaults(frozen, name, grown_format):
    raw = frozen(name)
    assert_has_the_released_values(raw)
    readings = next(batches(raw)).of(Record.READING)
    assert set(readings.fields(Record.READING)["new"].tolist()) == {-7}


def test_upgrades_run_in_order_on_each_part(frozen, monkeypatch):
    def step(letter):
        return Upgrade(
            manifest=lambda stored: stored | {"about": {"Command": stored["about"]["Command"] + letter}},
            process=lambda stored: stored | {"name": stored["name"] + letter},
            records=lambda batch: replace(batch, kind=np.where(batch.kind == Record.SAMPLE, Record.SKIP, batch.kind)),
        )

    monkeypatch.setattr(upgrades, "UPGRADES", [*upgrades.UPGRADES, step("-a"), step("-b")])
    trace = converted(frozen("sampled"))
    assert trace.header.about == {"Command": "./sampled-a-b"}
    assert trace.processes.name == ["sampled-a-b"]
    assert len(trace.marks) == 0


def test_a_newer_process_is_refused(frozen):
    raw = frozen("sampled")
    (file,) = raw.glob("*.process")
    file.write_bytes((99).to_bytes(8, "little") + file.read_bytes()[8:])
    with pytest.raises(Unreadable, match=r"from a newer tracetune \(recording version 99\)"):
        converted(raw)


def test_a_newer_manifest_is_refused(frozen):
    raw = frozen("sampled")
    (raw / MANIFEST).write_text('{"version": 99}')
    with pytest.raises(Unreadable, match=r"from a newer tracetune \(recording version 99\)"):
        converted(raw)
