"""Sums over a selection: quantities, the metrics made of them, profiles and single calls."""
