"""Each API process's outline of the passages: enough to count terms and to guess which passages will rank best.

It holds no sentences and decides no answer. What it picks is read from Postgres, and scored there from the real thing.
"""
