"""Signing a browser in to the console."""

from flask import Response
from marshmallow import fields

from service.api.context import runtime, tokens
from service.api.routing import Blueprint, bearer
from service.api.schemas.common import RefusalSchema, shape
from service.foundation.content import Json
from service.foundation.errors import Unauthenticated
from service.grants.sign_in_links import LINK_SECONDS, issue_code, redeem_code

routes = Blueprint("sign_in", __name__, description="Links that sign a browser in to the console.")

SignInLink = shape("SignInLink", path=fields.String(), expires_in=fields.Integer())


@routes.endpoint_for("POST", "/v2/console/links", role=None, answer=SignInLink)
def make_sign_in_link() -> Json:
    """A path on this server that signs one browser in with the caller's token."""
    with runtime().catalog.writing() as db:
        # A browser never sends the part after #, so the code reaches no proxy's log.
        return {"path": f"/#code={issue_code(db, bearer())}", "expires_in": LINK_SECONDS}


@routes.route("/v2/console/sign-in", methods=["POST"])
@routes.response(200, shape("SignedIn", token=fields.String()))
@routes.alt_response("default", schema=RefusalSchema, description="A refusal.")
def sign_in() -> Json:
    """Exchange a link's code, sent in place of a bearer token, for the token."""
    with runtime().catalog.writing() as db:
        token = redeem_code(db, bearer())
    if token is None or not tokens().find(token):
        raise Unauthenticated("This link has been used, or is too old. `backstory open` makes a new one.")
    return {"token": token}


@routes.after_request
def forbid_caching(response: Response) -> Response:
    response.cache_control.no_store = True
    return response
