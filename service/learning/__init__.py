"""Weighs what sessions have seen, and keeps it as memories: commands, pitfalls and rules. It calls no model."""
