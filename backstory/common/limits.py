"""Limits that the server enforces, and that the client keeps to before it sends anything."""

MAX_BODY_BYTES = 1024 * 1024
MAX_ID_BYTES = 512
MAX_SEQUENCE = 2**63 - 1
MAX_QUERY_CHARS = 2000
MAX_WHY_FILES = 300
MAX_WHY_LINES = 20_000
MAX_INSTRUCTIONS_CHARS = 100_000
