"""The domain: one package per concept, each with its own SQL."""
