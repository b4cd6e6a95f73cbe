"""Searches the decision graph of a library that marks its choices with `tracetune_choice.h`."""
