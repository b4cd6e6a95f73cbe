"""Runs a trace again on paper, with something changed."""
