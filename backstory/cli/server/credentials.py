"""The secrets that a stack makes for itself, so that none has a default."""

import secrets

import click

from backstory.common.durable import write_private
from service.foundation.settings import Settings

FLOWER_USER = "backstory"


def flower_login(settings: Settings) -> tuple[str, str]:
    """`user:password`, and a sentence on how to sign in that doesn't give the password away."""
    if settings.flower_password:
        return f"{FLOWER_USER}:{settings.flower_password}", f"Sign in as {FLOWER_USER}, with BACKSTORY_FLOWER_PASSWORD."
    if not settings.tokens:
        raise click.ClickException("BACKSTORY_FLOWER_PASSWORD must be set for this command.")
    path = settings.tokens.with_name("flower-password")
    try:
        if not (path.exists() and path.read_text().strip()):
            write_private(path, secrets.token_urlsafe(18) + "\n")
        return f"{FLOWER_USER}:{path.read_text().strip()}", f"Sign in as {FLOWER_USER}, with the password in {path}"
    except OSError as error:
        raise click.ClickException(f"Can't keep {path} ({error.strerror}): set BACKSTORY_FLOWER_PASSWORD.") from None
