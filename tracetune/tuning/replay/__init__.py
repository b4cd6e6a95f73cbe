"""Replays one call of a running program under several versions, in copies of its process, and compares the results."""
