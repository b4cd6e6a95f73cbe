"""No output replaces what is the user's, and none is left half written."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import pytest

import tracetune
from tests.support import samples
from tests.support.command import run
from tests.support.needs import need
from tracetune.basics.folders import cache_folder
from tracetune.writers.formats import EXPORT_FORMATS

ENDINGS = [export_format.endings[0] for export_format in EXPORT_FORMATS]
THEIRS = "three years of work\n"


def contents_of(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("taken", [*(f"out{ending}" for ending in ENDINGS), "out.pcf", "out.row", "out.def"])
def test_an_export_spares_a_file_of_the_users_until_it_is_forced(taken, jacobi, tmp_path):
    (tmp_path / taken).write_text(THEIRS)
    target = tmp_path / {"out.pcf": "out.prv", "out.row": "out.prv.gz", "out.def": "out.otf2"}.get(taken, taken)
    with pytest.raises(tracetune.FileError, match=f"{taken}: was not written by tracetune; .* --force"):
        tracetune.convert(jacobi[1], target)
    assert contents_of(tmp_path) == {tmp_path / taken: THEIRS.encode()}
    tracetune.convert(jacobi[1], target, force=True)
    tracetune.convert(jacobi[2], target)


@pytest.mark.parametrize(("write", "target"), [(samples.otf2, "traces.otf2"), (samples.compound, "run.h5")])
def test_another_programs_trace_is_not_ours(write, target, jacobi, tmp_path):
    write(tmp_path)
    before = contents_of(tmp_path)
    with pytest.raises(tracetune.FileError, match="was not written by tracetune"):
        tracetune.convert(jacobi[1], tmp_path / target)
    assert contents_of(tmp_path) == before


@pytest.mark.parametrize("ending", [".h5", ".otf2", ".prv", ".json", ".json.gz"])
def test_our_output_is_known_in_another_home(ending, jacobi, tmp_path):
    tracetune.convert(jacobi[1], tmp_path / f"out{ending}")
    shutil.rmtree(cache_folder("written"))
    tracetune.convert(jacobi[2], tmp_path / f"out{ending}")
    assert len(tracetune.open_trace(tmp_path / f"out{ending}").processes) == 2


def test_our_output_is_spared_as_an_input_when_edited_and_when_protected(jacobi, tmp_path):
    tracetune.convert(jacobi[1], tmp_path / "run.prv.gz")
    with pytest.raises(tracetune.FileError, match=r"run\.pcf: is one of the inputs"):
        tracetune.convert(tmp_path / "run.prv.gz", tmp_path / "run.prv")
    (tmp_path / "run.row").chmod(0o444)
    with pytest.raises(tracetune.FileError, match="is read-only"):
        tracetune.convert(jacobi[1], tmp_path / "run.prv")
    with (tmp_path / "run.pcf").open("a") as labels:
        labels.write(THEIRS)
    with pytest.raises(tracetune.FileError, match="has changed since"):
        tracetune.convert(jacobi[1], tmp_path / "run.prv")


def test_not_even_force_replaces_a_pipe(jacobi, tmp_path):
    os.mkfifo(tmp_path / "out.json")
    with pytest.raises(tracetune.FileError, match="not a regular file"):
        tracetune.convert(jacobi[1], tmp_path / "out.json", force=True)


@pytest.mark.parametrize(
    ("command", "taken"),
    [
        ("report TRACE -o page.html", "page.html"),
        ("snapshot TRACE --panes -o p.png", "p-timeline.png"),
        ("extract TRACE --view overview -o .", "calls.csv"),
        ("tune a.c --save e.toml", "e.toml"),
    ],
)
def test_each_command_asks(command, taken, jacobi, tmp_path):
    words = [jacobi[1].source if word == "TRACE" else word for word in command.split()]
    (tmp_path / "a.c").write_text("int main(void) { return 0; }")
    (tmp_path / taken).write_text(THEIRS)
    before = contents_of(tmp_path)
    refused = run(*words, cwd=tmp_path)
    assert (refused.returncode, contents_of(tmp_path)) == (1, before)
    assert f"{taken}: was not written by tracetune" in refused.stderr
    assert run(*words, "--force", cwd=tmp_path).returncode == 0
    shutil.rmtree(cache_folder("written"))
    assert run(*words, cwd=tmp_path).returncode == 0


def test_a_recording_spares_data_even_if_the_program_writes_them_meanwhile(tmp_path):
    for program in ("gcc", "sh", "cat", "touch"):
        need(program)
    h5py.File(tmp_path / "mesh.h5", "w").close()
    refused = run("record", "-o", "mesh.h5", "--", "touch", "ran", cwd=tmp_path)
    assert refused.returncode == 1
    assert not (tmp_path / "ran").exists()

    result = run("record", "-o", "out.h5", "--", "sh", "-c", "cat mesh.h5 > out.h5", cwd=tmp_path)
    assert (tmp_path / "out.h5").read_bytes() == (tmp_path / "mesh.h5").read_bytes()
    assert "recorded out-job1.h5" in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        *(f"convert TRACE out/x{ending}" for ending in ENDINGS),
        "convert TRACE out/x.h5 --compress",
        "convert TRACE out/x.h5 -w 0:1ms",
        "convert TRACE out/x.json.gz",
        "report TRACE -o out/x.html",
        "snapshot TRACE -o out/x.png",
    ],
)
@pytest.mark.one_in(2)
def test_a_full_disk_gives_its_cause_and_no_file(command, jacobi, tmp_path):
    words = [str(jacobi[4].store) if word == "TRACE" else word for word in command.split()]
    (tmp_path / "out").mkdir()
    result = subprocess.run(
        [sys.executable, "-B", "-m", "tracetune", *words],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1, result.stderr
    assert "Traceback" not in result.stderr
    assert "too large" in result.stderr.splitlines()[-1]
    assert list(Path(tmp_path, "out").iterdir()) == []
