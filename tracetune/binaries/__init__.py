"""What can be learnt from a binary without running it: its instructions, their lines, and its loops."""
