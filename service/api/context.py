"""What a view can reach: the process's runtime, and the caller's grant."""

from typing import cast

from flask import current_app, g

from service.grants import Grant
from service.grants.tokens import TokenFile
from service.runtime import Runtime


def runtime() -> Runtime:
    return cast(Runtime, current_app.extensions["runtime"])


def tokens() -> TokenFile:
    return cast(TokenFile, current_app.extensions["tokens"])


def grant() -> Grant:
    return cast(Grant, g.grant)
