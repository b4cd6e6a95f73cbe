"""Exports a trace and reads it back."""

import subprocess
from functools import cache

import pandas as pd

import tracetune
from tests.support.archives import converted
from tests.support.needs import need

opened = cache(converted)


def round_trip(trace, target, **options):
    tracetune.convert(trace, target, **options)
    return tracetune.open_trace(target) if target.suffix == ".h5" else converted(target)


def matched_messages(trace):
    """Each message's sender, receiver, tag, size, calls at both ends and times, as a sorted table."""
    sends = trace.sends.take(trace.sends.receive >= 0)
    receives = trace.receives.take(sends.receive)
    columns = {
        "sender": sends.location,
        "receiver": receives.location,
        "tag": sends.tag,
        "bytes": sends.bytes,
        "sending_call": [trace.path_name(path) for path in trace.rows.path[sends.row]],
        "receiving_call": [trace.path_name(path) for path in trace.rows.path[receives.row]],
        "sent": sends.time,
        "received": receives.time,
        "posted": trace.rows.time[receives.post_row],
    }
    return pd.DataFrame(columns).sort_values(list(columns), ignore_index=True)


def assert_valid_otf2(anchor):
    need("otf2-print")
    result = subprocess.run(["otf2-print", "-A", "-Werror", anchor], capture_output=True, check=False)
    assert result.returncode == 0
    assert result.stderr == b""
