"""Finding a trace, converting it in a child process, and the cache."""

import os
import shutil
import textwrap

import psutil
import pytest

import tracetune
from tests.support.archives import copy_of_demo
from tests.support.sketch import table
from tracetune import FileError
from tracetune.basics.errors import Cancelled
from tracetune.basics.progress import silent
from tracetune.readers import conversion
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.otf2.archive import locate_archive


@pytest.fixture
def demo(tmp_path):
    return copy_of_demo(tmp_path / "ein Ördner", ranks=2)


def test_an_archive_is_found_from_its_anchor_its_folder_or_its_events(demo):
    for path in (demo, demo / "traces.otf2", demo / "traces"):
        source = locate_archive(path)
        assert (source.path, source.name) == (demo / "traces.otf2", "jacobi_2")


@pytest.mark.parametrize("name", ["renamed.otf2", "no extension", "looks-like.h5"])
def test_the_anchor_may_have_any_name(demo, jacobi, name):
    anchor = (demo / "traces.otf2").rename(demo / name)
    assert table(tracetune.open_trace(anchor)) == table(jacobi[2])
    assert locate_archive(demo).path == anchor


def test_nothing_is_written_beside_the_trace_and_a_second_opening_converts_nothing(demo):
    files = set(demo.parent.rglob("*"))
    steps = []
    first = tracetune.open_trace(demo)
    second = tracetune.open_trace(demo / "traces.otf2", lambda *step: steps.append(step))
    assert second.store == first.store
    assert steps == []
    assert set(demo.parent.rglob("*")) == files


def test_a_rewritten_trace_is_converted_again(demo):
    """The file keeps its size and its time of modification, as it can after `cp -p`."""
    assert tracetune.open_trace(demo).header.warnings == ()
    file = demo / "traces" / "1.evt"
    status = file.stat()
    file.write_bytes(bytes(status.st_size))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "traces/1.evt" in tracetune.open_trace(demo).header.warnings[0]


def test_a_damaged_cache_entry_is_replaced(demo, jacobi):
    store = tracetune.open_trace(demo).store
    store.unlink()
    store.write_bytes(b"junk")
    assert table(tracetune.open_trace(demo)) == table(jacobi[2])


def test_the_cache_keeps_to_its_size(demo, tmp_path, monkeypatch):
    home = tmp_path / "home"
    shutil.copytree(f"{os.environ['TRACETUNE_HOME']}/cache/kernels", home / "cache" / "kernels")
    monkeypatch.setenv("TRACETUNE_HOME", str(home))
    monkeypatch.setenv("TRACETUNE_CACHE_GB", "0")
    tracetune.open_trace(demo)
    newest = tracetune.open_trace(copy_of_demo(tmp_path, ranks=1))
    assert list(newest.store.parent.iterdir()) == [newest.store]


def test_cancelling_leaves_no_file_and_no_process(demo, jacobi):
    def cancel(step, fraction):
        raise Cancelled

    cache = jacobi[1].store.parent
    before = set(cache.iterdir())
    with pytest.raises(Cancelled):
        tracetune.open_trace(demo, cancel)
    assert set(cache.iterdir()) == before
    assert psutil.Process().children() == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("import ctypes; ctypes.string_at(0)", r"the reader crashed on it \(Segmentation fault\)"),
        ("import time; time.sleep(60)", "reading made no progress"),
        ("raise OSError(28, 'No space left on device')", "cannot be converted: No space left on device"),
    ],
)
def test_a_reader_that_fails_becomes_a_message(tmp_path, monkeypatch, jacobi, body, message):
    (tmp_path / "failing.py").write_text("def read(*arguments):\n" + textwrap.indent(body, "    "))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(conversion, "STALL_LIMIT_S", 3 if "sleep" in body else 60)
    with pytest.raises(Unreadable, match=message):
        conversion.convert("failing", Source(tmp_path, ""), tmp_path / "store.h5", silent, lambda: None)
    assert not (tmp_path / "store.h5").exists()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file or directory"),
        (lambda path: path.touch(), "the file is empty"),
        (lambda path: path.write_text("hello"), "not a trace: tracetune reads OTF2"),
        (lambda path: path.mkdir(), "this folder holds no trace"),
        (os.mkfifo, "not a trace"),
    ],
)
def test_what_is_no_trace(tmp_path, make, cause):
    make(tmp_path / "input")
    with pytest.raises(FileError, match=f"input: {cause}"):
        tracetune.open_trace(tmp_path / "input")


def test_a_folder_with_two_archives_asks_which(demo):
    shutil.copy(demo / "traces.otf2", demo / "other.otf2")
    with pytest.raises(FileError, match=r"several traces; name one of other\.otf2, traces\.otf2"):
        tracetune.open_trace(demo)
