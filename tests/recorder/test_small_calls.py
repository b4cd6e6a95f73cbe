"""Bursts of small reads and writes are merged, and keep their counts, bytes and lines."""

from collections import Counter
from pathlib import Path

import pytest

from tests.support.recording import PROGRAMS, build, call_sites, line_of, record, times_by_path
from tests.support.sketch import table
from tracetune.traces.codes import Transfer

SOURCE = PROGRAMS / "small_io.c"
CALLS = 20_000


def totals(trace, column):
    sums = Counter()
    transfers = trace.file_transfers
    for file, direction, amount in zip(transfers.file, transfers.direction, getattr(transfers, column), strict=True):
        sums[Path(trace.labels.text[file]).name, direction] += amount
    return sums


@pytest.mark.parametrize(("exact", "buffer_mb"), [(False, 4), (True, 0.01)])
def test_counts_and_bytes_stay_right(tmp_path, exact, buffer_mb):
    trace = record(build(tmp_path, "gcc", SOURCE, "-g", exact=exact), buffer_mb=buffer_mb)
    assert totals(trace, "bytes") == {
        ("first", Transfer.WRITE): 4 * CALLS,
        ("second", Transfer.WRITE): 4 * CALLS,
        ("first", Transfer.READ): 4 * CALLS,
        ("copy", Transfer.WRITE): 2 * CALLS,
        ("text", Transfer.WRITE): 5 * CALLS,
    }
    assert sorted(totals(trace, "calls").values()) == [CALLS, CALLS, CALLS, CALLS, CALLS + 1]
    assert totals(trace, "buffered_calls")["second", Transfer.WRITE] > 0.99 * CALLS
    assert totals(trace, "buffered_calls")["copy", Transfer.WRITE] == 0

    assert sum(trace.labels.text[file].endswith("second") for file in trace.file_transfers.file) < CALLS / 20
    assert any("merged" in warning for warning in trace.header.warnings)
    assert trace.header.repairs == 0
    times = times_by_path(trace, "cpu_time")
    assert times["main/direct/write"] > times["main/direct"]
    assert call_sites(trace, "fwrite") == {line_of(SOURCE, "fwrite(")}
    assert call_sites(trace, "read") == {line_of(SOURCE, "read(")}

    if Path("/proc/thread-self/io").exists():
        assert table(trace, "write-calls", "location")[0, 0] == pytest.approx(2 * CALLS, rel=0.01)
        assert table(trace, "write-call-bytes", "location")[0, 0] == pytest.approx((4 + 4 + 2 + 5) * CALLS)


def test_without_throttling_each_call_is_kept(tmp_path):
    trace = record(build(tmp_path, "gcc", SOURCE, exact=False), throttle=False)
    assert table(trace, "visits", "region")["fwrite"] == 2 * CALLS
    assert set(trace.file_transfers.calls.tolist()) == {1}


PRINTS = r"""
#include <stdio.h>
__attribute__((noinline)) void formatted(FILE *file) { for (int i = 0; i < 30000; i++) fprintf(file, "%6d\n", i); }
__attribute__((noinline)) void flushed(FILE *file, const char *text) {
    for (int i = 0; i < 50; i++) { fputs(text, file); fflush(file); }
}
int main(int count, char **arguments) {
    FILE *file = fopen("out.txt", "w");
    formatted(file);
    flushed(file, arguments[1]);
    return fclose(file);
}
"""


@pytest.mark.parametrize("flags", [(), ("-D_FORTIFY_SOURCE=2",)])
def test_formatted_and_buffered_output_has_its_bytes(tmp_path, flags):
    trace = record(build(tmp_path, "gcc", PRINTS, *flags, exact=False), "four")
    written = {path: size for path, size in table(trace, "io_bytes_written").items() if size}
    assert written == {"main/formatted/fprintf": 210000, "main/flushed/fputs": 200}
    assert table(trace, "io_time")["main/flushed/fflush"] > 0
    assert (tmp_path / "out.txt").stat().st_size == 210200
