"""The HDF5 file that holds a trace: writing it, opening it, checking it and upgrading old ones."""
