"""What a trace is: its columns, how they are built, and the HDF5 store."""
