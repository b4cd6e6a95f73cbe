"""Chooses candidates, races them, and proves the winner."""
