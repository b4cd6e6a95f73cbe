"""The parts of the Code pane: rows of source and of machine code, and the widget that paints either."""
