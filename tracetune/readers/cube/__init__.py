"""Cube's profiles, as Score-P and Scalasca write them: a tar file with `anchor.xml` and the values of each metric."""
