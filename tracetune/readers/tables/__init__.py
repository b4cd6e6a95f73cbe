"""Reads events from tables of any layout, whichever kind of file holds them."""
