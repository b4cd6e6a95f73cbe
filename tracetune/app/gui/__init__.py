"""The main window, with its menus and its layout."""
