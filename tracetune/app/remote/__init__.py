"""Remote control of the window. docs/remote-control.md gives the protocol."""
