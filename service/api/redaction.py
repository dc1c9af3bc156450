"""Redacting what is already stored."""

from service.api.context import grant
from service.api.job_routing import job_endpoint
from service.api.routing import Blueprint
from service.catalog import Db
from service.erasure.redacting import accept_redaction
from service.grants import Role
from service.jobs.ledger import Work

routes = Blueprint("redaction", __name__, url_prefix="/v2", description="Taking secrets out of what is stored.")


@job_endpoint(routes, "POST", "/redactions", role=Role.ADMIN)
def redact(db: Db) -> Work:
    """Redact every copy of the corpus's text with today's rules. The result counts what changed."""
    return accept_redaction(grant())
