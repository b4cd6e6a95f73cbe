"""Simulates a recorded run again with something changed, to see how long it would have taken.

A run is reduced to its synchronisation points. A *signal* is a point that others may depend on, such as the start of
a send. A *wait point* is one that a location cannot pass until all signals of its dependency have happened, such as
the end of the matching receive. In a barrier, every rank has a signal and then a wait point, all of one dependency.
Between two points a location is busy for some time, and that time is what a replay changes.

    rank 0   busy 10 s, signal (MPI_Send),     busy 1 s
    rank 1   busy  2 s, wait point (MPI_Recv), busy 3 s

Rank 1 passes its wait point at 10 s, so the run takes 13 s. If rank 0's first stretch is cut to 4 s, rank 1 passes at
4 s, and the run takes 7 s. The waiting is never an input: it follows from the busy times and the dependencies.

    sync_points.py  lists the signals and wait points of a trace
    engine.py       computes when each point happens
    schedule.py     measures the busy times in a window, and gives the ideal runtime
    what_if.py      changes those times, and gives the gain
    clocks.py       uses the same engine to align the clocks of the processes
"""
