"""Qt widgets, and the workspace that they share."""
