"""Ways to choose the next trial. They keep no state that the trials do not hold, so any of them can resume."""
