"""Promotion: copying memories to a wider scope, behind a gate."""
