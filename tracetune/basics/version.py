"""The version of tracetune."""

__version__ = "0.1.0"
