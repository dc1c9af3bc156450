"""Backstory's tools for agents: one set of definitions, served over stdio and over HTTP."""

# Over HTTP, the key of the WSGI environment under which the API, having checked the token, leaves its grant.
GRANT = "backstory.grant"
