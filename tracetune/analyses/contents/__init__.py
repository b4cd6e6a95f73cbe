"""What a trace holds: its kinds of records and calls, its counters and its markers.

An analysis asks here whether a trace has what it needs. It never asks for the name of the trace's format.
"""
