"""The processes that run Backstory: the Celery app, the single roles and the local stack."""
