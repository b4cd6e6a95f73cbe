"""Chrome's trace event format, as Perfetto, PyTorch, Clang and others write it."""
