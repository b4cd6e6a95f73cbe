"""Reads traces in other programs' formats. Each trace is converted once into a store, which is kept in a cache.

`opening.py` is the entry point, and `formats.py` has the table of formats.
"""
