"""Trials, their statistics, and the database that keeps them."""
