"""Experiments: build versions of a program, measure them against a baseline, and prove the winner."""
