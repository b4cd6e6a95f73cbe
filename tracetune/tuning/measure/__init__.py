"""Runs built versions, checks their output and measures them."""
