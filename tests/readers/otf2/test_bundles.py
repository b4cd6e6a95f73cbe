"""Short locations are read in bundles, which must change nothing but the amount of work."""

from benchmarks.generate import generate
from tests.support.archives import converted
from tests.support.work import assert_same_contents, python_calls
from tracetune.readers.otf2 import group


def test_bundles_give_what_single_locations_give(archive, monkeypatch):
    bundled = converted(archive)
    monkeypatch.setattr(group, "MOST_BUNDLED_EVENTS", 0)
    assert_same_contents(bundled, converted(archive))


def test_each_rank_keeps_its_own_counters_and_requests(tmp_path, monkeypatch):
    anchor = generate(tmp_path, ranks=90, steps=2, counters=True)
    bundled = converted(anchor)
    assert bundled.header.warnings == ()  # a counter does not fall from one rank to the next
    monkeypatch.setattr(group, "MOST_BUNDLED_EVENTS", 0)
    assert_same_contents(bundled, converted(anchor))


def test_a_damaged_rank_among_sound_ones_is_named(tmp_path):
    anchor = generate(tmp_path, ranks=40, steps=2)
    events = tmp_path / "traces" / "17.evt"
    events.write_bytes(events.read_bytes()[:-500])
    trace = converted(anchor)
    assert trace.locations.damaged.nonzero()[0].tolist() == [17]
    assert len(set(trace.locations.events[~trace.locations.damaged])) == 1


def test_a_further_rank_costs_few_calls(tmp_path):
    """Read alone, a rank takes over 2,000."""
    calls = {}
    for ranks in (8, 200, 600):
        anchor = generate(tmp_path / str(ranks), ranks, steps=1, counters=True)
        with python_calls() as count:
            converted(anchor)
        calls[ranks] = count.calls
    assert (calls[600] - calls[200]) / 400 < 500
