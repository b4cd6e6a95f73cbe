"""Makes traces: a C run-time that is compiled on first use, the launcher that preloads it, and a compiler wrapper."""
