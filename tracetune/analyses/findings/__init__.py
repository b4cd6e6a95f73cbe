"""Findings: what to fix first in a run, and how much time that would gain.

finding.py      is the record of one finding, and remedy.py of one thing to try against it
study.py        holds a run's sums, samples and replay, which all rules share
concurrency.py  estimates a gain where the run cannot be replayed
forks.py        measures the work inside each instance of a parallel region
sites.py        finds the lines of the source that samples and calls come from
libraries/      tells which function of a runtime library the program called, and what to do about it
rules/          has a file for each thing to look for, and the table of them all
verdict.py      says something about a run in which no rule found anything, with its blind_spots.py
scaling.py      compares the smallest and the largest run of a series
search.py       applies the rules, and ranks what they find
wording.py      words a finding for the window, the terminal and the report
"""
