"""Wait states: where a location waited for another, and which code made the other one late.

Each step builds on those before it:

    matching/       pairs up the calls that belong together, such as a send and its receive
    patterns/       has a file for each kind of waiting, and the table of them all
    collectives.py  applies the rules of the patterns that concern collective operations
    search.py       looks for every pattern, and gives one table of a trace's waits
    blame/          derives the critical path and the delay costs from that table
    causes.py       follows a single wait back to its cause
    quantities.py   lets profiles sum all of this, and metrics.py puts it into the metric tree
    as_trace.py     exports the waits as a trace
"""
