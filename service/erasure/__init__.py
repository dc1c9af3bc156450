"""Erasure, which asks every concept to forget."""
