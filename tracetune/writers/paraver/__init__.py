"""Paraver's three files, with Extrae's event types so that Paraver's own views work."""
