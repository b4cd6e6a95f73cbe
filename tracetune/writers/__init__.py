"""Traces and results in the formats of other programs.

`export` writes a trace, in one of the formats that `formats` lists. `sheets` and `report` write tables of results.
"""
