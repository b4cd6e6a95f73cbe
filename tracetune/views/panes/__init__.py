"""The panes other than the trees and the timeline. Each has a row in `PANES`, in saved_views/panes.py."""
