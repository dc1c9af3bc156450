"""Finds the passages, of sessions or of memories, that best answer a query. Start reading at `pipeline.py`.

A search takes four steps, and each is a folder: `understanding`, `gathering`, `ranking` and `reading`.
Two more folders serve them. `haystack` is what a search looks through, and `scoring` is the part of the ranking model
that gathering needs too, to guess which passages will rank well.
"""
