"""Reads OTF2 archives through libotf2. `archive.py` recognises one, and `reader.py` reads it."""
