"""Remedies: ways to rebuild a slow kernel that may make it faster. `table.py` lists them."""
