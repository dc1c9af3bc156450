"""Sessions: taking their events in, cutting them into passages, and reading them back."""
