"""Foreign formats, each converted once into a cached store."""
