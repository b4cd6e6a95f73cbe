"""What the panes share: the open runs, the selection, the zoom and their history."""
