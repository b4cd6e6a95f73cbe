"""Results as finished tables, for the window, the command line and Python."""
