"""Findings: what to fix first in a run, and how much time that would gain.

finding.py   is the record of one finding
remedy.py    is the record of one thing to try against it
study.py     holds a run's sums and its replay, which all rules share
concurrency.py  estimates a gain where the run cannot be replayed
forks.py     measures the work inside each instance of a parallel region
rules/       has a file for each thing to look for, and the table of them all
verdict.py   says something about a run in which no rule found anything
scaling.py   compares the smallest and the largest run of a series
search.py    applies the rules, and ranks what they find
"""
