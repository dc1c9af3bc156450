"""Headers of Backstory's own, which the client sends and the server reads."""

USER_HEADER = "Backstory-User"
# The server keeps only a hash of an end user's id, so that is what an export knows them by.
USER_HASH_HEADER = "Backstory-User-Hash"
