"""Event tables in the HDF5 files of other programs."""
