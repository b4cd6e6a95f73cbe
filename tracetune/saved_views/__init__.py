"""Saved views: what the window shows, by name, so that it applies to any trace."""
