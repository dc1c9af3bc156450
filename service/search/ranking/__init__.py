"""Step 3: give each candidate a score, and decide which of them fit the query at all."""
