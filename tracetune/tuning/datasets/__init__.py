"""Many datasets, few versions: those that react alike to optimisations can share a version."""
