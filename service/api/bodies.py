"""JSON in and out."""

import json
import math
from typing import Any, NoReturn

import orjson
from flask import Response, request
from flask.json.provider import JSONProvider
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from backstory.common.limits import MAX_BODY_BYTES
from service.foundation.content import Json
from service.foundation.errors import BodyTooLarge, MalformedBody

MAX_DEPTH = 100


class FastJson(JSONProvider):
    def dumps(self, obj: Any, **kwargs: Any) -> str:
        return orjson.dumps(obj, option=orjson.OPT_UTC_Z).decode()

    def loads(self, s: str | bytes, **kwargs: Any) -> Any:
        return orjson.loads(s)

    def response(self, *args: Any, **kwargs: Any) -> Response:
        body = orjson.dumps(self._prepare_response_obj(args, kwargs), option=orjson.OPT_UTC_Z)
        return Response(body, mimetype="application/json")


def read_body(*, may_be_empty: bool) -> Json:
    """Whatever the Content-Type. Not with orjson, which refuses lone surrogates and rounds big integers."""
    too_large = BodyTooLarge("The body is over 1 MiB.")
    broken_off = MalformedBody("The body broke off before its end.")
    too_deep = MalformedBody(f"The body nests more than {MAX_DEPTH} deep.")
    try:
        # The app's limit is one byte more than ours, because a chunked body is cut off there without a word.
        data = request.get_data(cache=False)
    except RequestEntityTooLarge:
        raise too_large from None
    except (BadRequest, OSError):
        raise broken_off from None
    if len(data) > MAX_BODY_BYTES:
        raise too_large
    if len(data) < (request.content_length or 0):
        raise broken_off
    if may_be_empty and not data:
        return {}
    try:
        body = json.loads(data, parse_constant=_refuse_number, parse_float=_finite)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise MalformedBody(f"The body is not JSON: {error}.") from None
    if not isinstance(body, dict):
        raise MalformedBody("The body is not a JSON object.")
    if _nests_too_deep(body):
        raise too_deep
    return body


def _refuse_number(text: str) -> NoReturn:
    raise ValueError("NaN and infinite numbers are not allowed")


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _refuse_number(text)


def _nests_too_deep(body: Json) -> bool:
    level: list[Any] = [body]
    for _ in range(MAX_DEPTH):
        members = (item for parent in level for item in (parent.values() if type(parent) is dict else parent))
        if not (level := [item for item in members if type(item) in (dict, list)]):
            return False
    return True
