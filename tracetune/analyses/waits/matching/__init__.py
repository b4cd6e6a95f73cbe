"""Finds the calls on different locations that belong together: messages, collectives, barriers and locks."""
