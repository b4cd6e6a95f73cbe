"""Asks the compiler why it did not vectorise a loop, by compiling its source again as the binary was compiled."""
