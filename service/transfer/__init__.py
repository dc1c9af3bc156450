"""Everything that a caller can see, written out and taken in again. Records go by the routes that they always do."""
