"""How a reader's events become a trace's tables."""
