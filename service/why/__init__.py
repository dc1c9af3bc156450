"""Finds the sessions that wrote some lines or a commit, and what they said about it."""
