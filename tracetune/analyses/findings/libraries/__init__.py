"""Time in the libraries that come with a compiler: libc, libm, libstdc++ and libgfortran.

names.py     tells their functions by name
families.py  is the table of what to do about each sort of function
calls.py     finds, on a call path, the function that the program called
costs.py     sums the samples of some such calls, and says what saving them gains
"""
