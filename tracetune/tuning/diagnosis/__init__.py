"""Steers a search by traces: the remedies to try, the code that holds the time, and why the winner won."""
