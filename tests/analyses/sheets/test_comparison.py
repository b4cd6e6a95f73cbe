"""Two runs, call path by call path."""

import tracetune
from tests.support.sketch import call, sketch, table, two_ranks


def test_comparison():
    trace = two_ranks()
    other = sketch("0:+main" + call(1, 3, "a") + call(3, 30, "c") + "30:-main")
    changes = tracetune.compare(trace, other)
    assert changes.iloc[0, :4].tolist() == ["main/c", 0, 27, 27]
    assert dict(zip(changes.callpath, changes.a, strict=True)) == table(trace) | {"main/c": 0}
    assert changes.change.abs().is_monotonic_decreasing
    assert tracetune.compare(trace, other, metric="visits", per_thread=True).set_index("callpath").a["main/a"] == 1
    assert tracetune.compare(trace, other, trace).trace.nunique() == 2
