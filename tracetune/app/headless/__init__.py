"""Pictures and reports, made without a display."""
