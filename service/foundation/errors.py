"""Refusals: the ways in which the service says no. Each is named for the `class` that the caller sees."""

from typing import ClassVar


class Refusal(Exception):
    """Its message is shown to a person, so it is a sentence that gives the cause, and never quotes stored content.

    Only an InvalidRequest, which a program's author has to mend, starts with the name of a field.
    """

    error_class: ClassVar[str]
    status: ClassVar[int]
    retryable: ClassVar[bool] = False


class Unauthenticated(Refusal):
    error_class, status = "unauthenticated", 401


class InvalidRequest(Refusal):
    error_class, status = "invalid_request", 422


class MalformedBody(InvalidRequest):
    status = 400


class BodyTooLarge(InvalidRequest):
    status = 413


class ForbiddenScope(Refusal):
    error_class, status = "forbidden_scope", 403


class NotFound(Refusal):
    """Unknown, hidden or erased: the caller can't tell which."""

    error_class, status = "not_found", 404


class RevisionConflict(Refusal):
    error_class, status = "revision_conflict", 409


class CursorExpired(Refusal):
    error_class, status = "cursor_expired", 410


class EvidenceIntegrity(Refusal):
    error_class, status = "evidence_integrity", 409


class DependencyUnavailable(Refusal):
    error_class, status, retryable = "dependency_unavailable", 503, True
