"""The three coupled trees: metrics, calls and the system."""
