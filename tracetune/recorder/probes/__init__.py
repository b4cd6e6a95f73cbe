"""Plans the probes of `record --trace`, which runtime/patching.c then places."""
