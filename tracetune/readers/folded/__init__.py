"""Folded stacks, the input of flame graphs: lines such as `main;solve;dot 31`."""
