"""The numbers behind the timeline: pixels, overlays, arrows and the order of rows."""
