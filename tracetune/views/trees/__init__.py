"""The tree tables."""
