"""Memories: what sessions learned, kept for a project, a person or the organisation."""
