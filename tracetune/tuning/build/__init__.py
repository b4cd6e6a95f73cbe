"""Builds a version of the user's program."""
