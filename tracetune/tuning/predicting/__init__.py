"""A model in place of a search, as in OSKI: a profile of the machine, times an estimate of the work on an input."""
