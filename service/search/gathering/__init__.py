"""Step 2: choose the passages that are worth ranking, and measure how each matches the query."""
