"""Wires an agent to Backstory, by editing that agent's own settings.

Hooks import `agent` and their agent's module in `agents`, so those stay clear of anything that is slow to import.
"""
