"""Folders and archives: several runs, a file for each rank, and members that must stay inside."""

import io
import json
import lzma
import shutil
import tarfile
import zipfile

import pytest

import tracetune
from tests.readers.test_other_producers import FILES, call
from tests.support import samples
from tests.support.archives import converted
from tests.support.command import as_json
from tests.support.sketch import table
from tracetune.readers.formats import runs_in


def write_files(folder, documents):
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document) if document else "")
    return folder


def of_rank(rank, *events, **properties):
    return properties | {"distributedInfo": {"rank": rank, "world_size": 3}, "traceEvents": events}


def test_a_file_for_each_process_is_one_run():
    row = tracetune.metrics(FILES / "chrome-file-per-rank" / "run").iloc[0]
    assert (row.processes, row.load_balance) == (2, 0.75)


@pytest.mark.parametrize(
    ("names", "pids", "starts", "run_count"),
    [
        (("rank0.json", "rank1.json"), (0, 0), (0, 0), 1),
        (("alpha.json", "beta.json"), (7, 8), (10**12, 10**12 + 3), 1),
        (("alpha.json", "beta.json"), (7, 8), (0, 0), 2),
        (("run1.json", "run2.json"), (7, 8), (0, 0), 2),
        (("t1.json", "t2.json"), (7, 7), (0, 0), 2),
        (("t1.json", "t2.json"), (7, 8), (10**12, 2 * 10**12), 2),
        (("ranks2.json", "ranks4.json"), (0, 0), (0, 0), 2),
    ],
)
def test_runs_are_told_from_ranks(names, pids, starts, run_count, tmp_path):
    write_files(
        tmp_path, {name: [call("f", start, 9, pid)] for name, pid, start in zip(names, pids, starts, strict=True)}
    )
    assert len(runs_in([tmp_path])) == run_count


def test_the_steps_of_a_rank_are_one_process_and_the_time_between_them_is_no_loss(tmp_path):
    row = tracetune.metrics(FILES / "pytorch-steps" / "pt").iloc[0]
    assert (row.processes, row.parallel_efficiency) == (2, 1)
    steps = {
        f"step{step}-{rank}.json": of_rank(rank, call("f", 50 * step, 10, rank))
        for rank in range(3)
        for step in range(2)
    }
    row = tracetune.metrics(write_files(tmp_path, steps)).iloc[0]
    assert (row.processes, row.parallel_efficiency) == (3, 1)


def test_no_rank_is_dropped_in_silence(tmp_path):
    write_files(
        tmp_path, {f"w{rank}.json": of_rank(rank, call("f", 0, 9, rank)) for rank in range(2)} | {"w2.json": None}
    )
    assert "w2.json holds no events" in converted(tmp_path).header.warnings[0]
    write_files(tmp_path, {"w2.json": of_rank(2, call("f", 0, 9, 2), long_header="x" * 200_000)})
    trace = converted(tmp_path)
    assert (len(trace.processes), trace.header.warnings) == (3, ())


def test_a_table_for_each_rank_is_one_run(tmp_path):
    for rank in range(2):
        (tmp_path / f"rank_{rank}.csv").write_text(f"name,start_s,end_s\nwork,0,{rank + 1}\n")
    assert tracetune.metrics(tmp_path).load_balance[0] == 0.75


def test_a_folder_of_runs_opens_them_all(tmp_path):
    for name, write in {"np2": samples.otf2, "np10": samples.paraver, "old/np1": samples.chrome}.items():
        (tmp_path / name).mkdir(parents=True)
        write(tmp_path / name)
    (tmp_path / "settings.json").write_text('{"size": 4}')
    assert [info["format"] for info in as_json("info", tmp_path)] == ["OTF2", "Paraver", "Chrome JSON"]
    assert len(as_json("metrics", tmp_path)) == len(tracetune.metrics(tmp_path)) == 3
    with pytest.raises(tracetune.FileError, match="several traces; name one of np10, np2, old"):
        tracetune.open_trace(tmp_path)


@pytest.mark.parametrize("name", ["t.json.bz2", "t.json.xz", "t.json.zst", "tj.tgz", "tj.zip"])
def test_packed_by_the_usual_tools(name):
    assert len(tracetune.open_trace(FILES / "archives" / name).processes) == 2


def test_a_store_may_be_compressed_too(jacobi, tmp_path):
    (tmp_path / "run.h5.xz").write_bytes(lzma.compress(jacobi[1].store.read_bytes(), preset=0))
    assert table(tracetune.open_trace(tmp_path / "run.h5.xz")) == table(jacobi[1])


def test_no_member_leaves_the_scratch_folder(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    with zipfile.ZipFile(tmp_path / "up.zip", "w") as archive:
        archive.writestr("../" * 30 + f"{outside}/t.json", "[]")
    with pytest.raises(tracetune.FileError, match="would lie outside"):
        tracetune.open_trace(tmp_path / "up.zip")

    content = json.dumps([call("f", 0, 9)]).encode()
    with tarfile.open(tmp_path / "link.tar", "w") as archive:
        link, member = tarfile.TarInfo("run"), tarfile.TarInfo("run/t.json")
        link.type, link.linkname, member.size = tarfile.SYMTYPE, str(outside), len(content)
        archive.addfile(link)
        archive.addfile(member, io.BytesIO(content))
    assert set(table(tracetune.open_trace(tmp_path / "link.tar"))) == {"f"}
    assert list(outside.iterdir()) == []


def test_the_limit_on_unpacked_size_holds_for_members(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.json", b" " * (80 << 20))
    with pytest.raises(tracetune.FileError, match="unpacks to over 500 times"):
        tracetune.open_trace(tmp_path / "big.zip")


def test_a_cut_archive_says_so(tmp_path):
    (tmp_path / "run").mkdir()
    samples.compound(tmp_path / "run")
    for kind in ("zip", "xztar"):
        archive = tmp_path / shutil.make_archive(tmp_path / "run", kind, tmp_path / "run")
        archive.write_bytes(archive.read_bytes()[:-90])
        with pytest.raises(tracetune.FileError, match=r"cut off|cannot be unpacked"):
            tracetune.open_trace(archive)
