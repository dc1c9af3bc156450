"""Logs and metrics. Neither ever holds what users stored or asked."""
