"""Runs a user's commands, timed and under limits."""
