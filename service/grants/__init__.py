"""Who is calling, and what they may see and do."""

from service.grants.grant import EVERY_PROJECT, Grant, Role

__all__ = ["EVERY_PROJECT", "Grant", "Role"]
