"""The table of the rules that look for findings in one run.

To add a kind of finding, write a file in this folder with its `Rule`, and give it a row in `RULES`. The command line,
the window and the report then list its findings, ranked by gain among the others. `serial_code.py` is a short example.
"""

from tracetune.analyses.findings.rules import (
    allocation,
    blocked,
    descheduled,
    devices,
    holding,
    imbalance,
    library_call,
    library_time,
    loops,
    low_ipc,
    page_faults,
    serial_code,
    small_io,
    small_regions,
    uneven_workers,
    waiting,
)

# The rules run in this order, and each passes over the call paths that an earlier one has marked as explained.
RULES = (
    descheduled.RULE,
    devices.RULE,
    uneven_workers.RULE,
    blocked.RULE,
    small_regions.RULE,
    holding.RULE,
    imbalance.RULE,
    serial_code.RULE,
    waiting.RULE,
    small_io.RULE,
    library_time.RULE,
    # These share out the samples, each taking those that it explains.
    page_faults.RULE,
    allocation.RULE,
    library_call.RULE,
    low_ipc.RULE,
    loops.RULE,
)
