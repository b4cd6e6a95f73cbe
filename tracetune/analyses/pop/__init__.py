"""The efficiency factors of the POP model. docs/metrics.md defines them.

factors.py     describes each factor, for tables and tooltips
efficiency.py  computes those that follow from the sums of one run
pop_model.py   adds those that need a replay, or a second run to compare with
"""
