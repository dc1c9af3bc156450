"""Turns every agent's records into a few plain actions. Digests, `why` and lessons are built on these alone."""
