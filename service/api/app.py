"""The Flask app."""

import uuid
from importlib.metadata import version

from flask import Flask, Response
from flask_smorest import Api
from swagger_ui_bundle import swagger_ui_path
from werkzeug.routing import PathConverter

from backstory.common.limits import MAX_BODY_BYTES
from service import console
from service.api import (
    applications,
    health,
    index,
    jobs,
    maintenance,
    memories,
    metrics,
    overview,
    projects,
    promotions,
    redaction,
    request_log,
    sign_in,
    transfer,
    version_two,
    why,
)
from service.api.bodies import FastJson
from service.api.refusals import register_refusals
from service.foundation.operation import operation_id
from service.foundation.settings import PREFIX, SettingsError
from service.grants.tokens import TokenFile
from service.runtime import Runtime

BLUEPRINTS = (
    version_two.routes,
    why.routes,
    applications.routes,
    memories.routes,
    projects.routes,
    transfer.routes,
    promotions.routes,
    maintenance.routes,
    overview.routes,
    index.routes,
    redaction.routes,
    jobs.routes,
    sign_in.routes,
    health.routes,
    metrics.routes,
)


class AnyId(PathConverter):
    """An id may hold slashes, and unlike a path it may start with one."""

    regex = ".+?"
    part_isolating = False


class BackstoryApi(Api):
    # Each route documents our own refusal instead.
    DEFAULT_ERROR_RESPONSE_NAME = None


def create_app(runtime: Runtime) -> Flask:
    if runtime.settings.tokens is None:
        raise SettingsError(f"{PREFIX}TOKENS must be set for the API.")
    tokens = TokenFile(runtime.settings.tokens)
    tokens.list()  # a broken file stops start-up
    app = Flask("backstory", static_folder=swagger_ui_path, static_url_path="/docs/assets")
    app.json = FastJson(app)
    app.url_map.merge_slashes = False
    app.url_map.converters["id"] = AnyId
    app.extensions.update(runtime=runtime, tokens=tokens)
    app.config.update(
        MAX_CONTENT_LENGTH=MAX_BODY_BYTES + 1,
        API_TITLE="Backstory",
        API_VERSION=version("backstory"),
        OPENAPI_VERSION="3.0.3",
        OPENAPI_URL_PREFIX="/",
        OPENAPI_SWAGGER_UI_PATH="/docs",
        OPENAPI_SWAGGER_UI_URL="/docs/assets/",
        # Swagger UI would otherwise send the document's address to its makers' validator.
        OPENAPI_SWAGGER_UI_CONFIG={"validatorUrl": None},
    )
    api = BackstoryApi(app)
    api.spec.components.security_scheme("bearer", {"type": "http", "scheme": "bearer"})
    for blueprint in BLUEPRINTS:
        api.register_blueprint(blueprint)
    app.register_blueprint(console.pages)
    register_refusals(app)
    app.before_request(_start_operation)
    app.before_request(request_log.start_clock)
    app.after_request(request_log.observe)
    app.after_request(_name_operation)
    return app


def _start_operation() -> None:
    operation_id.set(uuid.uuid4().hex)


def _name_operation(response: Response) -> Response:
    response.headers["X-Operation-Id"] = operation_id.get() or ""
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
