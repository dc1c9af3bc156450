"""What a search looks through: the shelves that it may see, and their passages as arrays."""
