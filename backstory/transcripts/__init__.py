"""Turns the files that agents write into Backstory's records. Nothing here talks to a server."""
