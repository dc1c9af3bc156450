"""Wires an agent to Backstory, by editing that agent's own settings."""
