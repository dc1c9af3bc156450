"""The job ledger. Postgres holds every job; Redis only tells a worker to look."""
