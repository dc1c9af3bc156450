"""Field types and base schemas that every route shares."""

from datetime import UTC, datetime, time, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from marshmallow import Schema, ValidationError, fields, pre_load, validate

from backstory.common.moments import read_moment
from service.api.context import runtime
from service.catalog import LARGEST_INTEGER
from service.foundation.content import compact_json, sanitise, storable
from service.foundation.validation import Identifier, not_blank
from service.grants import EVERY_PROJECT
from service.sessions.sharing import Visibility

SCHEMA_VERSION = "2.0"
MAX_METADATA_CHARS = 4000


class Request(Schema):
    """Unknown fields are refused, and an optional one that is null counts as left out."""

    @pre_load
    def drop_nulls(self, data: Any, **kwargs: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {
            name: value
            for name, value in data.items()
            if value is not None or name not in self.fields or self.fields[name].required
        }

    @pre_load
    def check_lengths_first(self, data: Any, **kwargs: Any) -> Any:
        """marshmallow loads all of a list's items before it counts them, which for a mebibyte takes many seconds."""
        for name, value in data.items() if isinstance(data, dict) else ():
            if isinstance(value, list) and name in self.fields:
                for limit in self.fields[name].validators:
                    if isinstance(limit, validate.Length) and limit.max and len(value) > limit.max:
                        raise ValidationError(f"Has more than {limit.max} items.", name)
        return data


class NoFields(Schema):
    pass


class Flag(fields.Boolean):
    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> bool:
        if not isinstance(value, bool):
            raise ValidationError("Must be true or false.")
        return value


class Number(fields.Float):
    def __init__(self, lowest: float, highest: float, **kwargs: Any) -> None:
        super().__init__(validate=validate.Range(lowest, highest), **kwargs)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> float:
        if isinstance(value, str):
            raise ValidationError("Must be a number, not a string.")
        return super()._deserialize(value, attr, data, **kwargs)


class Whole(fields.Integer):
    def __init__(self, lowest: int, highest: int = LARGEST_INTEGER, *, strict: bool = True, **kwargs: Any) -> None:
        super().__init__(strict=strict, validate=validate.Range(lowest, highest), **kwargs)
        self._allowed = range(lowest, highest + 1)

    def deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        # Every event has three of these, and marshmallow's way is slow for so simple a check.
        return value if type(value) is int and value in self._allowed else super().deserialize(value, *args, **kwargs)


class Text(fields.String):
    """Words that are not blank, with unstorable characters replaced."""

    def __init__(self, longest: int, **kwargs: Any) -> None:
        super().__init__(metadata={"minLength": 1, "maxLength": longest}, **kwargs)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> str:
        if len(not_blank(value)) > self.metadata["maxLength"]:
            raise ValidationError(f"Is longer than {self.metadata['maxLength']:,} characters.")
        return str(storable(value))


class StoredText(Text):
    """Text that will be kept, and so is redacted before it gets as far as a job."""

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> str:
        return str(sanitise(super()._deserialize(value, attr, data), redact=runtime().settings.redact)[0])


class StoredObject(fields.Dict):
    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> Any:
        if not isinstance(value, dict):
            raise ValidationError("Must be an object.")
        return sanitise(value, redact=runtime().settings.redact)[0]


class Metadata(fields.Dict):
    def __init__(self, description: str) -> None:
        super().__init__(metadata={"description": description})

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> Any:
        if not isinstance(value, dict):
            raise ValidationError("Must be an object.")
        if len(compact_json(value)) > MAX_METADATA_CHARS:
            raise ValidationError(f"Longer than {MAX_METADATA_CHARS} characters, as JSON.")
        return storable(value)


class Moment(fields.DateTime):
    """In UTC unless it names a zone."""

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> datetime:
        try:
            return read_moment(value, UTC, time.min)
        except (AttributeError, ValueError):
            raise ValidationError("Must be an ISO 8601 date or time, such as 2026-03-01T20:00:00Z.") from None


class TimeZone(fields.Field[tzinfo]):
    def __init__(self, load_default: tzinfo) -> None:
        super().__init__(load_default=lambda: load_default, metadata={"type": "string", "example": "Asia/Tokyo"})

    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> tzinfo:
        try:
            return ZoneInfo(value)
        except (LookupError, OSError, TypeError, ValueError):
            raise ValidationError("Must be an IANA time zone, such as Asia/Tokyo.") from None


def project_id(**kwargs: Any) -> Identifier:
    return Identifier(validate=validate.NoneOf([EVERY_PROJECT], error="* is not a project's id."), **kwargs)


def one_of(*choices: str, **kwargs: Any) -> fields.String:
    return fields.String(validate=validate.OneOf(choices), **kwargs)


def visibility(**kwargs: Any) -> fields.String:
    return one_of(*(each.value for each in Visibility), **kwargs)


def shape(name: str, /, **members: fields.Field[Any]) -> type[Schema]:
    """An answer's schema. It only describes, so it needs no class of its own."""
    return Schema.from_dict(members, name=name)


def nested(schema: type[Schema], *, nullable: bool = False) -> fields.Nested:
    return fields.Nested(schema, allow_none=nullable)


def many(schema: type[Schema]) -> fields.List[Any]:
    return fields.List(fields.Nested(schema))


def strings() -> fields.List[str]:
    return fields.List(fields.String())


def maybe_string() -> fields.String:
    return fields.String(allow_none=True)


def maybe_time() -> fields.DateTime:
    return fields.DateTime(allow_none=True)


RefusalSchema = shape(
    "Refusal",
    schema_version=fields.String(required=True),
    state=one_of("rejected", required=True),
    operation_id=fields.String(),
    error=nested(
        shape(
            "RefusalReason",
            error_class=fields.String(data_key="class"),
            retry=one_of("never", "same_batch", "same_request"),
            detail=fields.String(),
        )
    ),
)
