"""Perfetto's traces: a series of protobuf packets, which the makers' own classes decode."""
