"""The campaign's clients. Each acts alone, one request at a time, and keeps a history of what it was told."""
