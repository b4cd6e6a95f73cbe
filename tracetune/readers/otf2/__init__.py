"""OTF2 archives, read through libotf2."""
