"""Saved views. A view describes what the window shows by names, so that it can be applied to any trace.

Nothing here imports Qt: `extract` uses the same code as the window, also on a cluster's workers.
"""
