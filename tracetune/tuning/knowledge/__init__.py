"""What worked for which kind of program, to start the next search from."""
