"""Accelerators: their streams, the work on those, and the host calls that asked for it."""
