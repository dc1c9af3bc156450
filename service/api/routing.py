"""How a view becomes a route. Every route names its role, its request and its answer, so none is left unguarded."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import flask_smorest
from flask import g, request
from marshmallow import Schema, ValidationError

from service.api.bodies import read_body
from service.api.context import tokens
from service.api.end_users import acting_grant
from service.api.refusals import VERSION_TWO
from service.api.schemas.common import NoFields, RefusalSchema
from service.foundation.content import Json, storable
from service.foundation.errors import InvalidRequest, NotFound, Unauthenticated
from service.foundation.slots import slot
from service.foundation.validation import describe_errors
from service.grants import Grant, Role

View = Callable[..., Any]


class Blueprint(flask_smorest.Blueprint):
    def endpoint_for(
        self,
        method: str,
        path: str,
        *,
        role: Role | None,
        or_admin: bool = False,
        answer: type[Schema],
        body: type[Schema] = NoFields,
        query: type[Schema] = NoFields,
        statuses: tuple[int, ...] = (200,),
        headers: type[Schema] | None = None,
    ) -> Callable[[View], View]:
        """The view gets the path's, query's and body's fields as keywords. A `role` of None admits any token."""
        body_schema, query_schema = body(), query()

        def register(view: View) -> View:
            @wraps(view)
            def guarded(**path_fields: str) -> Any:
                g.grant = caller = authenticate()
                g.body = read_body(may_be_empty=self.name != VERSION_TWO) if method != "GET" else {}
                if role and not (or_admin and Role.ADMIN in caller.roles):
                    caller.require(role)
                if storable(path_fields) != path_fields:
                    raise NotFound("Nothing has such an id.")
                # A form sends `?scope=` for a field that was left blank.
                arguments = {name: value or None for name, value in request.args.items()}
                with slot():
                    return view(**path_fields, **_load(query_schema, arguments), **_load(body_schema, g.body))

            # Answers are built as plain dicts and not dumped through their schemas, which would double a search's time.
            guarded = self.doc(
                operationId=view.__name__,
                security=[{"bearer": []}],
                parameters=[
                    {"in": location, "schema": schema}
                    for location, schema in (("query", query), ("header", headers))
                    if schema not in (None, NoFields)
                ],
                responses={
                    **{str(status): _json(_answer_or_refusal(self.name, answer), "The answer.") for status in statuses},
                    "default": _json(RefusalSchema, "A refusal."),
                },
                **({"x-role": role.value} if role else {}),
                **({"x-or-role": Role.ADMIN.value} if or_admin else {}),
                **({} if body is NoFields else {"requestBody": {"required": True, **_json(body, "The request.")}}),
            )(guarded)
            self.route(path, methods=[method])(guarded)
            return view

        return register


def bearer() -> str:
    """The credential that the request carries, or an empty string."""
    scheme, _, credential = request.headers.get("Authorization", "").partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


def authenticate() -> Grant:
    if (token := bearer()) and (grant := tokens().find(token)):
        return acting_grant(grant)
    raise Unauthenticated("Send a known token as `Authorization: Bearer <token>`.")


def _load(schema: Schema, data: Mapping[str, Any]) -> Json:
    try:
        return dict(schema.load(data))
    except ValidationError as error:
        raise InvalidRequest(describe_errors(error.messages)) from None


def _answer_or_refusal(blueprint: str, answer: type[Schema]) -> object:
    return {"anyOf": [answer, RefusalSchema]} if blueprint == VERSION_TWO else answer


def _json(schema: object, description: str) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
