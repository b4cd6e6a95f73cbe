"""What every reader promises. The tests walk the table of formats, so a new row is held to all of them."""

import bz2
import gzip
import lzma
import re
import shutil

import pytest

import tracetune
from tests.support.archives import converted
from tests.support.samples import SAMPLES
from tests.support.sketch import table
from tests.support.strays import STRAYS
from tracetune.readers.formats import FORMATS, file_patterns, format_names, recognise

# A recording cannot be made with chosen times, so tests/recorder checks that reader with real programs.
LISTED_FORMATS = [trace_format for trace_format in FORMATS if trace_format.is_listed]
ALL_SAMPLES = [sample for trace_format in LISTED_FORMATS for sample in SAMPLES.get(trace_format.name, [])]
TEXT_SAMPLES = [sample for sample in ALL_SAMPLES if sample.is_text]

WAYS_TO_SAVE = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: ("\n \n" + text.replace("\n", " \t\n\n")).encode(),
    "spaces": lambda text: text.replace(":", " : ").encode(),
    "no last line break": lambda text: text.rstrip().encode(),
}


def assert_is_the_sample_run(trace):
    times = {"main": 40e-6, "main/größe berechnen": 125e-6, "main/MPI_Barrier": 35e-6}
    assert table(trace) == pytest.approx(times)
    if not trace.header.sampled:
        assert table(trace, "visits") == dict.fromkeys(times, 2)
    if trace.header.format == "Folded stacks":  # they have no ranks, and no unit
        return
    assert table(trace, "mpi_time", "location") == pytest.approx({(0, 0): 30e-6, (1, 0): 5e-6})
    assert tracetune.metrics(trace).load_balance[0] == pytest.approx(82.5 / 95)
    assert trace.header.warnings == ()


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "ein Lauf ü"
    path.mkdir()
    return path


@pytest.mark.parametrize("trace_format", LISTED_FORMATS, ids=lambda trace_format: trace_format.name)
def test_a_format_has_a_sample_that_leads_to_its_row(trace_format, folder):
    assert SAMPLES.get(trace_format.name), "write the sample run in this format, in tests/support/samples.py"
    path = SAMPLES[trace_format.name][0].write(folder)
    assert recognise(path)[0] is trace_format
    assert f"*{path.suffix}" in file_patterns().split()


@pytest.mark.parametrize("trace_format", LISTED_FORMATS, ids=lambda trace_format: trace_format.name)
def test_a_format_is_named_in_the_help_and_when_a_file_is_no_trace(trace_format, folder):
    assert trace_format.name in format_names()
    (folder / "notes.txt").write_text("hello")
    with pytest.raises(tracetune.FileError, match=f"not a trace: tracetune reads .*{re.escape(trace_format.name)}"):
        tracetune.open_trace(folder / "notes.txt")


@pytest.mark.parametrize("trace_format", LISTED_FORMATS, ids=lambda trace_format: trace_format.name)
def test_every_record_is_counted_as_used_or_as_left(trace_format, folder):
    assert trace_format.name in STRAYS, "say how to add unused records, in tests/support/strays.py"
    path = SAMPLES[trace_format.name][0].write(folder)
    assert converted(path).header.records_left == {}
    record_count, stray_count = STRAYS[trace_format.name](path)
    header = converted(path).header
    assert sum(header.records_left.values()) == stray_count
    assert sum(header.records_used.values()) == record_count - stray_count


@pytest.mark.parametrize("trace_format", LISTED_FORMATS, ids=lambda trace_format: trace_format.name)
@pytest.mark.parametrize("bundle", ["zip", "gztar"])
@pytest.mark.one_in(2)
def test_it_opens_from_an_archive_made_on_a_mac(trace_format, bundle, folder, tmp_path):
    SAMPLES[trace_format.name][0].write(folder)
    for file in list(folder.iterdir()):
        file.with_name(f"._{file.name}").write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X")
    assert_is_the_sample_run(converted(folder))
    assert_is_the_sample_run(tracetune.open_trace(shutil.make_archive(tmp_path / "run", bundle, tmp_path, folder.name)))


@pytest.mark.parametrize("name", ["OTF2", "Paraver", "HDF5"])
def test_each_file_may_be_a_link_to_a_store_of_blobs(name, folder, tmp_path):
    path = SAMPLES[name][0].write(folder)
    for number, file in enumerate([file for file in folder.rglob("*") if file.is_file()]):
        file.symlink_to(file.rename(tmp_path / f"blob{number}"))
    assert_is_the_sample_run(tracetune.open_trace(path))


@pytest.mark.parametrize("sample", TEXT_SAMPLES, ids=str)
@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress], ids=["bz2", "xz"])
def test_other_compressions(sample, compress, folder):
    path = sample.write(folder)
    path.write_bytes(compress(path.read_bytes()))
    assert_is_the_sample_run(converted(path))


@pytest.mark.parametrize("sample", ALL_SAMPLES, ids=str)
def test_it_is_recognised_by_content_and_read_right(sample, folder):
    path = sample.write(folder)
    assert_is_the_sample_run(converted(path))
    assert_is_the_sample_run(converted(folder))
    renamed = path.rename(folder / "blob.dat")
    assert_is_the_sample_run(tracetune.open_trace(renamed))


@pytest.mark.parametrize("sample", [sample for sample in ALL_SAMPLES if sample.has_calls], ids=str)
@pytest.mark.parametrize("ending", [".otf2", ".prv", ".json"])
@pytest.mark.one_in(2)
def test_a_round_trip_changes_nothing(sample, ending, folder, tmp_path):
    copy = tmp_path / f"copy{ending}"
    tracetune.convert(converted(sample.write(folder)), copy)
    assert_is_the_sample_run(converted(copy))


@pytest.mark.parametrize("sample", TEXT_SAMPLES, ids=str)
@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_text_as_people_save_it(sample, way, folder):
    if way == "spaces" and not sample.has_calls:
        way = "blank lines"  # a colon is no separator there
    path = sample.write(folder)
    for file in folder.iterdir():
        file.write_bytes(WAYS_TO_SAVE[way](file.read_text()))
    assert_is_the_sample_run(converted(path))


@pytest.mark.parametrize("sample", TEXT_SAMPLES, ids=str)
def test_gzip_in_several_members(sample, folder):
    path = sample.write(folder)
    content = path.read_bytes()
    path.write_bytes(gzip.compress(content[:200]) + gzip.compress(content[200:]))
    assert_is_the_sample_run(converted(path))


@pytest.mark.parametrize("sample", [sample for sample in TEXT_SAMPLES if sample.has_calls], ids=str)
@pytest.mark.parametrize("is_gzipped", [False, True])
def test_a_cut_file_opens_as_far_as_it_goes_and_names_the_line(sample, is_gzipped, folder):
    path = sample.write(folder)
    content = path.read_bytes()
    late_line_break = content.index(b"\n", len(content) * 3 // 4)
    kept = content[: late_line_break + 6]
    if is_gzipped:
        header_bytes = 15  # at level 0, the text follows the header as it is
        path.write_bytes(gzip.compress(content, compresslevel=0)[: header_bytes + len(kept)])
    else:
        path.write_bytes(kept)

    trace = converted(path)
    named_line = int(re.search(r"is cut off at line (\d+);", trace.header.warnings[0])[1])
    last_line = kept.count(b"\n") + 1
    assert last_line - sample.lines_per_event < named_line <= last_line
    assert table(trace, "visits", "region")["größe berechnen"] > 0
