"""Starts Qt, or says why it cannot start."""
