"""Remakes what is derived from the stored records, when the rules that made it have changed."""
