"""Tunes one function on calls that are captured from a real run, so that a trial takes milliseconds."""
