"""Themes, colours, icons and safe text."""
