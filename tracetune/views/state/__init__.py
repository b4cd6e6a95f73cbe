"""The models that the panes share: the open runs, the view, the selection, the zoom, and what is computed from them.

Panes talk to these models and never to each other. Start with workspace.py, which lists them all.
"""
