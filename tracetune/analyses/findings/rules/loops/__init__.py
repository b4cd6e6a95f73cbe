"""Why a loop is slow: the kinds of findings that come from its machine code and its samples.

To add a cause, write a function that gives a `Diagnosis` of a `Suspect`, and give it a row in `search.py`.
docs/slow-code.md says what evidence each cause needs.
"""

from tracetune.analyses.findings.rules.loops.search import RULE

__all__ = ["RULE"]
