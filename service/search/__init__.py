"""Retrieval: passages of sessions and memories, found by keywords and vectors together."""
