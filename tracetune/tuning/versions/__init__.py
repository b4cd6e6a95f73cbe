"""Several builds of one function in one program, which chooses among them as it runs."""
