"""The part of a trace that the user has chosen, and how to find its rows."""
