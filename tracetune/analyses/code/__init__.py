"""Where in the code the time goes: by source line, by machine instruction and by loop.

`samples.sampled_time` gives each sample its seconds, and the other modules sum those. `loops.hot_loops` is the
usual way in.
"""
