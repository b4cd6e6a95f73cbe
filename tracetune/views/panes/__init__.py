"""The panes that the main window can show, other than the trees and the timeline."""
