"""Linux perf's samples: the text of `perf script`, and `perf.data` by way of that command."""
