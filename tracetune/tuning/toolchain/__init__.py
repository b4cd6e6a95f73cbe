"""The installed compilers, their flags and passes, and the binaries that they make."""
