"""Wait states, and their causes."""
