"""Step 4: read down the ranking until there are enough hits that the caller may see, and explain each."""
