"""The tables of metrics, calls and locations, which are all trees."""
