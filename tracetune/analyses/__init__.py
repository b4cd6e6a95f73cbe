"""Pure functions of a trace and a selection. Whatever a view shows comes from here."""
