"""Headers of Backstory's own, which the client sends and the server reads."""

USER_HEADER = "Backstory-User"
