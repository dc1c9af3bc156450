"""The web console: static files that call the public API with a bearer token, as any other client does."""

from flask import Blueprint, Response, request

# The pages build their DOM from text nodes. Should one ever pass a string to an HTML sink, Trusted Types stops it.
CONTENT_SECURITY_POLICY = "; ".join(
    (
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "img-src 'self'",
        "connect-src 'self'",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
        "trusted-types 'none'",
    )
)

pages = Blueprint("console", __name__, static_folder="static", static_url_path="/console")


@pages.get("/")
def index() -> Response:
    return pages.send_static_file("index.html")


@pages.after_request
def confine(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
    response.headers["Referrer-Policy"] = "no-referrer"
    response.headers["X-Frame-Options"] = "DENY"
    return response


@pages.after_request
def keep_icon(response: Response) -> Response:
    """Browsers look for the icon at every change of address, so it alone is kept without asking again."""
    if request.path.endswith("/icon.svg"):
        response.headers["Cache-Control"] = "max-age=86400"
    return response
