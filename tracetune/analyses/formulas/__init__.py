"""Metrics that users derive from others; docs/formulas.md gives the language.

The text goes through `tokens`, `parser` and `compiler` to become a `Metric`. Python never evaluates it.
"""
