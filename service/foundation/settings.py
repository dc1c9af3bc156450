"""Settings, read from the environment and checked once at start-up."""

import difflib
import ipaddress
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from marshmallow import Schema, ValidationError, fields, validate

PREFIX = "BACKSTORY_"
PREFIXES = ("AGENTIHOOKS_SESSION_", PREFIX)  # the later one wins
READ_ELSEWHERE = {"HOME", "URL", "TOKEN"}
DEFAULT_LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_DIMENSION = 16_000  # pgvector's own limit
ENDPOINT_RULE = f"must be an https:// URL, or http:// on loopback or to a host that {PREFIX}PLAIN_HTTP_HOSTS names"


class SettingsError(Exception):
    """The process can't start as configured. The message is one line, and names the setting."""


@dataclass(frozen=True)
class ProviderSettings:
    """A remote embedding provider, and the generation that it fills."""

    corpus: str
    projects: list[str]
    generation: str
    model: str
    dimension: int
    url: str
    token_variable: str
    response_model: str | None = None


@dataclass(frozen=True)
class Settings:
    catalog: str = field(default="", repr=False)
    broker: str = field(default="", repr=False)
    objects: Path | None = None
    tokens: Path | None = None
    host: str = "0.0.0.0"
    port: int = 8790
    api_workers: int | None = None
    search_memory_mb: int = 1000
    flower_port: int = 5555
    flower_password: str | None = field(default=None, repr=False)
    redact: bool = True
    learn: bool = True
    local_model: str = DEFAULT_LOCAL_MODEL
    provider: ProviderSettings | None = None
    embed_session_limit: int = 100
    embed_batch_size: int = 32
    embed_batch_chars: int = 64_000
    embed_max_batches: int = 8
    export_root: Path | None = None
    export_enabled: bool = False
    export_dir: str | None = None
    export_throttle_secs: float = 60
    approver: str | None = field(default=None, repr=False)
    approver_secret: str | None = field(default=None, repr=False)
    idle_flush_secs: float = 1800
    deadline_factor: float = 1
    maintain_retire_below: float | None = None
    maintain_abstractor: str | None = None
    maintain_collector: tuple[str, ...] = ()
    chat_url: str | None = None
    chat_model: str | None = None
    chat_token: str | None = field(default=None, repr=False)
    plain_http_hosts: frozenset[str] = frozenset()
    # Credentials are looked up by the variable's name, which is all that the catalog records.
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)

    def is_neighbour(self, url: str) -> bool:
        """Whether the operator has vouched for the network to this host. No proxy may then come between."""
        return urlsplit(url).hostname in self.plain_http_hosts

    def may_send_to(self, endpoint: str) -> bool:
        parts = urlsplit(endpoint)
        return parts.scheme == "https" or is_loopback(parts.hostname or "") or self.is_neighbour(endpoint)


class AbsolutePath(fields.Field[Path]):
    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> Path:
        return Path(value).expanduser().absolute()


class ModelName(fields.String):
    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> str:
        folder = Path(value).expanduser()
        return str(folder.absolute() if folder.is_dir() else value)


class ProjectList(fields.Field[list[str]]):
    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> list[str]:
        try:
            projects = json.loads(value)
        except ValueError:
            projects = None
        if not (isinstance(projects, list) and projects and all(isinstance(name, str) and name for name in projects)):
            raise ValidationError('must be a nonempty JSON array of project names, such as ["api"] or ["*"]')
        return sorted(set(projects))


class CollectorStrategies(fields.Field[tuple[str, ...]]):
    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> tuple[str, ...]:
        names = {name.strip() for name in value.split(",")}
        if not names <= {"decayed", "duplicate"}:
            raise ValidationError("must be decayed, duplicate, or both with a comma between")
        return tuple(sorted(names))


class HostList(fields.Field[frozenset[str]]):
    def _deserialize(self, value: Any, attr: str | None, data: Any, **kwargs: Any) -> frozenset[str]:
        hosts = frozenset(host.strip().lower() for host in value.split(","))
        if not all(re.fullmatch(r"\w[\w.-]*", host, re.ASCII) for host in hosts):
            raise ValidationError("must be host names with commas between, such as ollama,tei: no port, scheme or *")
        return hosts


def check_endpoint(url: str) -> None:
    """Text and credentials go to this URL, and it is shown to admins."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname or "", parts.port
    except ValueError:
        raise ValidationError("is not a URL") from None
    if "@" in parts.netloc or re.search(r"[?#\s]", url):
        raise ValidationError("can't carry credentials, a query, a fragment or white space")
    if not host or parts.scheme not in ("https", "http"):
        raise ValidationError(ENDPOINT_RULE)


def check_broker(url: str) -> None:
    if not url.startswith(("redis://", "rediss://", "redis+socket://")):
        raise ValidationError("must be a redis://, rediss:// or redis+socket:// URL")
    # kombu would take a misspelt value for "none".
    checks = parse_qs(url.partition("?")[2], keep_blank_values=True).get("ssl_cert_reqs", [])
    if not set(checks) <= {"required", "none", "CERT_REQUIRED", "CERT_NONE"}:
        raise ValidationError("its ssl_cert_reqs must be required or none")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _positive(maximum: int | None = None) -> fields.Integer:
    return fields.Integer(validate=validate.Range(min=1, max=maximum))


def _matching(pattern: str, error: str) -> fields.String:
    return fields.String(validate=validate.Regexp(pattern, error=error))


class SettingsSchema(Schema):
    catalog = _matching(r"postgres(ql)?://|(?!\w+://)", "must be a postgresql:// URL or a folder")
    broker = fields.String(validate=check_broker)
    objects = AbsolutePath()
    tokens = AbsolutePath()
    host = fields.String()
    port = _positive(65535)
    api_workers = _positive(64)
    search_memory_mb = _positive()
    flower_port = _positive(65535)
    flower_password = _matching(r"[!-~]{8,}\Z", "must be 8 or more printable ASCII characters, without spaces")
    redact = fields.Boolean()
    learn = fields.Boolean()
    local_model = ModelName()
    embed_corpus = fields.String()
    embed_projects = ProjectList()
    embed_generation = _matching(r"[^\x00-\x1f]{1,200}\Z", "must be at most 200 printable characters")
    embed_model = fields.String()
    embed_response_model = fields.String()
    embed_dimension = _positive(MAX_DIMENSION)
    embed_url = fields.String(validate=check_endpoint)
    embed_token = _matching(r"[!-~]+\Z", "must be printable ASCII without spaces")
    embed_token_variable = _matching(r"[A-Za-z_]\w*\Z", "must be the name of an environment variable")
    embed_session_limit = _positive()
    embed_batch_size = _positive()
    embed_batch_chars = _positive()
    embed_max_batches = _positive()
    export_root = AbsolutePath()
    export_enabled = fields.Boolean()
    export_dir = fields.String()
    export_throttle_secs = fields.Float(validate=validate.Range(min=0))
    approver = _matching(
        r"evidence:[1-9]\d*\Z|https?://\S+\Z|(?!evidence:)[A-Za-z_][\w.]*:[A-Za-z_][\w.]*\Z",
        "must be evidence:N, module:function or a webhook's URL",
    )
    approver_secret = fields.String()
    idle_flush_secs = fields.Float(validate=validate.Range(min=1))
    deadline_factor = fields.Float(validate=validate.Range(0.01, 100))
    maintain_retire_below = fields.Float(validate=validate.Range(0, 1))
    maintain_abstractor = _matching(r"(extractive|chat)\Z", "must be extractive or chat")
    maintain_collector = CollectorStrategies()
    chat_url = fields.String(validate=check_endpoint)
    chat_model = fields.String()
    chat_token = _matching(r"[!-~]+\Z", "must be printable ASCII without spaces")
    plain_http_hosts = HostList()


def named_settings(environ: Mapping[str, str]) -> dict[str, str]:
    """Map each setting that has a value to the variable that holds it."""
    known = SettingsSchema().fields
    variables = {}
    for prefix in PREFIXES:
        for variable in (variable for variable in environ if variable.startswith(prefix)):
            name = variable.removeprefix(prefix)
            if name.lower() in known and name.isupper():
                if environ[variable].strip():
                    variables[name.lower()] = variable
            elif prefix == PREFIX and name not in READ_ELSEWHERE:
                near = difflib.get_close_matches(name.lower(), known, n=1)
                hint = f"; did you mean {PREFIX}{near[0].upper()}?" if near else "."
                raise SettingsError(f"{variable} is not a setting{hint}")
    return variables


def load_settings(environ: Mapping[str, str], *, required: tuple[str, ...] = ()) -> Settings:
    variables = named_settings(environ)
    try:
        values = SettingsSchema().load({name: environ[variable].strip() for name, variable in variables.items()})
    except ValidationError as error:
        name, messages = next(iter(error.messages_dict.items()))
        raise SettingsError(f"{variables[name]}: {messages[0]}") from None
    provider = _take_provider(values, variables, environ)
    _require(values, required, "this command")
    if values.get("maintain_abstractor") == "chat" or any(name.startswith("chat_") for name in values):
        _require(values, ("chat_url", "chat_model"), "the chat abstractor")
    if values.get("export_enabled"):
        _require(values, ("export_dir",), f"{PREFIX}EXPORT_ENABLED")
    if values.get("approver", "").startswith(("http://", "https://")):
        _require(values, ("approver_secret",), "a webhook approver")
    settings = Settings(**values, provider=provider, environ=dict(environ))
    for name in ("embed_url", "chat_url"):
        if name in variables and not settings.may_send_to(environ[variables[name]].strip()):
            raise SettingsError(f"{variables[name]}: {ENDPOINT_RULE}")
    return settings


def _take_provider(
    values: dict[str, Any], variables: Mapping[str, str], environ: Mapping[str, str]
) -> ProviderSettings | None:
    names = ("corpus", "projects", "generation", "model", "dimension", "url")
    if not any(f"embed_{name}" in values for name in (*names, "token", "token_variable", "response_model")):
        return None
    _require(values, tuple(f"embed_{name}" for name in names), "an embedding provider")
    if "embed_token_variable" not in values:
        _require(values, ("embed_token",), "an embedding provider")
    token_variable = values.pop("embed_token_variable", None) or variables["embed_token"]
    if not re.fullmatch(r"[!-~]+", environ.get(token_variable, "").strip()):
        raise SettingsError(f"{variables['embed_token_variable']} names a variable that holds no credential.")
    values.pop("embed_token", None)
    return ProviderSettings(
        **{name: values.pop(f"embed_{name}") for name in names},
        token_variable=token_variable,
        response_model=values.pop("embed_response_model", None),
    )


def _require(values: Mapping[str, Any], names: tuple[str, ...], needed_by: str) -> None:
    if missing := [PREFIX + name.upper() for name in names if name not in values]:
        raise SettingsError(f"{', '.join(missing)} must be set for {needed_by}.")
