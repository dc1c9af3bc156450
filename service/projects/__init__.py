"""Projects as wholes: listing them, and merging two by asking every concept to move."""
