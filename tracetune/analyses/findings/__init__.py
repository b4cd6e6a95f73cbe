"""Findings: a search down the POP tree for what to fix first."""
