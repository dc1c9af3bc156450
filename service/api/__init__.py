"""The HTTP API: marshmallow schemas and thin views."""
