"""Derived metrics. A formula is parsed and interpreted here; it never reaches Python's own evaluation."""
