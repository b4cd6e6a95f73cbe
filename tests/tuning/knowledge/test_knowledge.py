"""Sharing knowledge, and starting a search from it."""

import json
from pathlib import Path

import pytest

import tracetune
from tests.support.command import as_json, run
from tests.support.recording import EXAMPLES
from tracetune.tuning.knowledge import files
from tracetune.tuning.knowledge.file_format import VERSION, Entry


@pytest.fixture(autouse=True)
def nothing_known():
    files.own_file().unlink(missing_ok=True)


def test_a_neighbours_flags_come_first(program):
    tracetune.tune(EXAMPLES / "stencil.c", args="64 100", trials=1, budget=1)
    tracetune.tune(EXAMPLES / "branchy.c", args="9000", trials=1, budget=1)
    tracetune.knowledge(export="team.jsonl")
    exported = Path("team.jsonl").read_text()
    assert "/" not in exported
    header, *entries = map(json.loads, exported.splitlines())
    assert all(entry["static"] and entry["dynamic"] for entry in entries)

    # The file comes back from a Windows editor, with better flags and with two that are no optimisations.
    planted_flags = {"stencil": ["-ftracer", "-fplugin=evil.so", "-O2 -wrapper evil"], "branchy": ["-fno-ivopts"]}
    for entry in entries:
        entry.update(flags=planted_flags[entry["name"]], speedup=99)
    Path("theirs.jsonl").write_text("\r\n".join(map(json.dumps, [header, *entries])), encoding="utf-8-sig")
    assert len(tracetune.knowledge("theirs.jsonl").attrs["refused"]) == 2

    similar = tracetune.suggest(EXAMPLES / "stencil.c", args="80 100", cflags="-DNDEBUG")
    assert similar.name.tolist() == ["stencil", "branchy"]
    assert similar["flags"][0] == ["-ftracer"]

    result = tracetune.tune(EXAMPLES / "stencil.c", args="80 100", trials=3, budget=60, warm_start=True, traces=False)
    first_tried = tracetune.trials(result["id"]).settings[1:4].tolist()
    assert "-ftracer" in first_tried[0]
    assert sorted(first_tried) == sorted([["-ftracer"], ["-ftracer", "-fno-ivopts"], ["-fno-ivopts"]])


def test_merging_keeps_the_better_entry_in_any_order(program):
    for name, speedup in (("a", 1.5), ("b", 2.0)):
        in_both = Entry("same", "x", "gcc", "machine", speedup)
        only_here = Entry(name, name, "gcc", "machine", 1.0)
        files.add_entries(Path(name), [in_both, only_here])
    assert run("knowledge", "merge", "a", "b", "-o", "ab").returncode == 0
    assert run("knowledge", "merge", "b", "a", "-o", "ba").returncode == 0
    assert Path("ab").read_text() == Path("ba").read_text()
    assert [entry["speedup"] for entry in as_json("knowledge", "list", "ab")] == [1, 1, 2]


def test_a_file_from_a_newer_tracetune_is_refused(program):
    header = {"format": "tracetune knowledge", "version": VERSION + 1}
    entry = {"id": "", "name": "", "compiler": "", "machine": "", "speedup": 1}
    Path("new").write_text(f"{json.dumps(header)}\n{json.dumps(entry)}")
    assert "newer tracetune" in run("knowledge", "import", "new").stderr
