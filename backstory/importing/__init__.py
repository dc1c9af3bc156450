"""Brings a server up to date with transcripts. `backstory import` and the hooks' uploader both go through here."""
