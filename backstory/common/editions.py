"""How the editions of a session are ordered."""

# An edition whose name starts so comes before the others, however late it arrives.
OLDER_COPY = "older-"
