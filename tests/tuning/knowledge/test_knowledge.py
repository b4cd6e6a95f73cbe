"""Knowledge files, warm starts, and the order of passes."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

import tracetune
from tests.support.command import as_json, run
from tests.support.needs import need
from tests.support.recording import EXAMPLES
from tracetune.tuning.knowledge import files
from tracetune.tuning.results.database import Results


@pytest.fixture(autouse=True)
def nothing_known():
    files.own_file().unlink(missing_ok=True)


def test_a_neighbours_flags_come_first(program):
    for name, args in (("stencil", "64 100"), ("branchy", "9000")):
        tracetune.tune(EXAMPLES / f"{name}.c", args=args, trials=1, budget=1)
    tracetune.knowledge(export="team.jsonl")
    head, *entries = map(json.loads, Path("team.jsonl").read_text().splitlines())
    assert "/" not in Path("team.jsonl").read_text() and all(each["static"] and each["dynamic"] for each in entries)
    planted = {"stencil": ["-ftracer", "-fplugin=evil.so", "-O2 -wrapper evil"], "branchy": ["-fno-ivopts"]}
    lines = [head, *(each | {"flags": planted[each["name"]], "speedup": 99} for each in entries)]
    Path("theirs.jsonl").write_text("\r\n".join(map(json.dumps, lines)), encoding="utf-8-sig")
    assert len(tracetune.knowledge("theirs.jsonl").attrs["refused"]) == 2

    similar = tracetune.suggest(EXAMPLES / "stencil.c", args="80 100", cflags="-DNDEBUG")
    assert (similar.name.tolist(), similar["flags"][0]) == (["stencil", "branchy"], ["-ftracer"])
    found = tracetune.tune(EXAMPLES / "stencil.c", args="80 100", trials=3, budget=60, warm_start=True, traces=False)
    tried = tracetune.trials(found["id"]).settings[1:4].tolist()
    assert tried == [["-ftracer"], ["-ftracer", "-fno-ivopts"], ["-fno-ivopts"]]


def test_merging_keeps_the_better_entry_in_any_order(program):
    for name, speedup in (("a", 1.5), ("b", 2.0)):
        files.add_entries(
            Path(name), [files.Entry("same", "x", "gcc", "m", speedup), files.Entry(name, name, "gcc", "m", 1.0)]
        )
    for target, order in (("ab", "ab"), ("ba", "ba")):
        assert run("knowledge", "merge", *order, "-o", target).returncode == 0
    assert Path("ab").read_text() == Path("ba").read_text()
    assert [each["speedup"] for each in as_json("knowledge", "list", "ab")] == [1, 1, 2]
    Path("new").write_text(
        '{"format": "tracetune knowledge", "version": 2}\n' + json.dumps(asdict(files.Entry("", "", "", "", 1)))
    )
    assert "newer tracetune" in run("knowledge", "import", "new").stderr


def test_orders_of_passes_are_built_checked_and_reported_against_o3(program):
    need("clang")
    need("opt")
    found = tracetune.tune(
        EXAMPLES / "passes.toml", args="64 300", passes=6, population=4, generations=2, budget=10, traces=False
    )
    bred = [each for each in Results.find(found["id"]).trials if each.strategy == "genetic"]
    assert len(bred) == 7 and len({each.identity for each in bred}) > 1 and not any(each.has_failed for each in bred)
    assert (found["closest"] or found)["gain"] > 0 and "clang" in bred[0].compiler
