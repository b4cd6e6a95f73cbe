"""The reader for a recording that `record` has just made.

The user has run that program a moment ago, so its sources may be compiled again for the compiler's remarks. A raw
folder that is merely opened may come from anyone, and goes through `reader.py`, which compiles nothing.
"""

from functools import partial

from tracetune.readers.recording import reader

read = partial(reader.read, may_compile=True)
