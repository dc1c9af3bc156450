"""Step 1: turn the text of a query into phrases, dates, weighted keywords and a vector."""
