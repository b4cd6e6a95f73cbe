"""The raw files of tracetune's own recorder."""
