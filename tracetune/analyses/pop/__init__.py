"""The efficiency factors of the POP model."""
