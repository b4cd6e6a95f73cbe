"""What a trace holds: its kinds of calls, its counters and its markers."""
