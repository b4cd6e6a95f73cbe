"""Charges a run's length and its waiting to the code that is responsible: the critical path and the delay costs."""
