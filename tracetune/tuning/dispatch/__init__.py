"""Decision trees from an input's features to the best version."""
