"""Watching a running program, and swapping in a better build of its kernel."""
