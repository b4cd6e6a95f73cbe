"""Reads the raw files of tracetune's own recorder. `layout.py` says what they hold, and how to add to it."""
