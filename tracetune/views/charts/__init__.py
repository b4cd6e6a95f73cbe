"""The panes that plot: each follows the shared selection, and sets it."""
