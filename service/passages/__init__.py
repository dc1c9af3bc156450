"""Passages, the unit that search finds: how text is cut and analysed, and the table that holds them."""
