"""Profiles by line, and the marks of inlined functions."""

import pytest

import tracetune
from tests.support.sampled import sampled_trace
from tests.support.sketch import two_ranks
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.sheets import reports
from tracetune.writers.sheets import as_table


@pytest.fixture(scope="module")
def trace():
    return sampled_trace()


def rows(trace, *columns, **options):
    table = tracetune.profile(trace, **options)
    return list(table[list(columns)].fillna(0).itertuples(index=False, name=None))


def test_a_path_s_time_is_shared_among_its_samples_on_each_location(trace):
    expected = [(3, "scale", 8, 4), (2, "scale", 6, 1), (0, "pow", 4, 1), (6, "main", 2, 1)]
    assert rows(trace, "line", "region", "time", "samples", by="line") == expected
    assert rows(trace, "line", "process", by="line,process")[:2] == [(3, 0), (2, 1)]


@pytest.mark.parametrize("window", [(0, 14), (2.5, 9), (3.5, 4.5)])
def test_lines_add_up_to_the_profile_in_any_window(trace, window):
    by_line = tracetune.profile(trace, by="line", window=window).groupby("region").time.sum()
    by_region = {region: time for region, time in rows(trace, "region", "time", window=window) if time}
    assert by_line.to_dict() == pytest.approx(by_region)


def test_time_without_a_sample_counts_at_the_function_s_first_line(trace):
    assert rows(trace, "line", "time", "samples", by="line", window=(3.5, 4.5)) == [(1, 2, 0)]


def test_what_samples_cannot_divide_is_said_or_refused(trace):
    table = tracetune.profile(trace, "visits", by="line")
    assert dict(zip(table.line.fillna(0), table.visits, strict=True)).items() >= {(1, 2), (5, 2), (0, 1)}
    assert "first lines" in table.attrs["caveats"]["line"]
    with pytest.raises(tracetune.UsageError, match="cannot be divided among lines"):
        tracetune.profile(trace, "inclusive_time", by="line")
    with pytest.raises(tracetune.UsageError, match="no inclusive value"):
        tracetune.profile(trace, by="line", inclusive=True)
    assert "-g" in tracetune.profile(two_ranks(), by="line").attrs["unavailable"]["line"]


def test_an_inlined_function_is_marked_but_keeps_its_name(trace):
    assert rows(trace, "region", "inlined") == [("scale", True), ("pow", False), ("main", False)]
    text = as_table(reports.profile(trace, Scope(), ["time"], ["callpath"], inclusive=False, outside=False))
    assert "main/scale (inlined)" in text
    assert "False" not in text
