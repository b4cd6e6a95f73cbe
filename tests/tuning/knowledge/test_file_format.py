"""Knowledge files of earlier versions keep opening, with all their values."""

import json
from pathlib import Path

import pytest

from tracetune.tuning.knowledge import file_format
from tracetune.tuning.knowledge.file_format import Entry, read_entries, write_entries

# Written by the first release, with every field and every feature filled. Never write it again.
FROZEN = Path(__file__).parents[2] / "data" / "knowledge-v1-filled.jsonl"
FROZEN_ENTRIES = [
    Entry(
        id="0f3a9c1d5e7b2468",
        name="matmul",
        compiler="gcc",
        machine="AMD EPYC, 2 cores",
        speedup=1.375,
        flags=("-march=native -ffp-contract=off", "-funroll-loops"),
        static={
            "scalar_float": 0.0204,
            "vector_float": 0.0037,
            "vector_integer": 0.0967,
            "shuffles": 0.0167,
            "memory": 0.1617,
            "stores": 0.0595,
            "branches": 0.0576,
            "selects": 0.0149,
            "calls": 0.0167,
            "multiplies": 0.0223,
            "divides": 0.0,
            "bits": 0.0669,
            "loops": 0.0297,
        },
        dynamic={
            "hottest_function": 0.9132,
            "useful": 0.75,
            "threads": 0.2,
            "footprint": 0.4405,
            "ipc": 0.35,
            "branch_misses": 0.0125,
        },
    ),
    Entry(
        id="8642b7e5d1c9a3f0",
        name="wärme",
        compiler="clang",
        machine="Neoverse-N1, 80 cores",
        speedup=2.5,
        flags=("-mllvm -force-vector-width=8",),
        static={"memory": 1.0},
        dynamic={"useful": 0.5},
    ),
]
REQUIRED_FIELDS = {"id": "1", "name": "app", "compiler": "gcc", "machine": "any", "speedup": 1.5}


def header(version):
    return {"format": "tracetune knowledge", "version": version}


@pytest.fixture
def read_lines(tmp_path):
    def read(*lines):
        file = tmp_path / "knowledge.jsonl"
        file.write_text("\n".join(map(json.dumps, lines)))
        return read_entries(file)

    return read


def test_the_frozen_file_gives_its_values_back():
    assert read_entries(FROZEN) == FROZEN_ENTRIES


def test_what_is_written_comes_back_sorted(tmp_path):
    write_entries(tmp_path / "copy.jsonl", reversed(FROZEN_ENTRIES))
    assert read_entries(tmp_path / "copy.jsonl") == FROZEN_ENTRIES


def test_missing_fields_get_their_defaults(read_lines):
    [entry] = read_lines(header(1), REQUIRED_FIELDS)
    assert (entry.flags, entry.static, entry.dynamic) == ((), {}, {})


def test_each_part_of_a_joined_file_takes_the_upgrades_since_its_version(read_lines, monkeypatch):
    def appending(text):
        return lambda fields: fields | {"name": fields["name"] + text}

    monkeypatch.setattr(file_format, "VERSION", 4)
    monkeypatch.setattr(file_format, "UPGRADES", {3: appending(" 3to4"), 1: appending(" 1to2")})
    entries = read_lines(header(1), REQUIRED_FIELDS, header(2), REQUIRED_FIELDS, header(4), REQUIRED_FIELDS)
    assert [entry.name for entry in entries] == ["app 1to2 3to4", "app 3to4", "app"]
