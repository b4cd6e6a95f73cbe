"""Sums over a scope: quantities, the metrics made of them, profiles and single calls.

A *slot* is one (location, call path, activity). A `Quantity` gives an amount for each slot, `Groups` says which
slots make up each row of a table, and a `Profile` puts the two together to give the values of a `Metric`.
"""
