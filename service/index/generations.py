"""A generation is one model's vectors for one corpus. At most one is active, and search uses that one.

This is the only module that writes `generations`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields

from service.catalog import Db
from service.foundation.errors import NotFound, RevisionConflict
from service.foundation.settings import ProviderSettings, Settings
from service.grants import EVERY_PROJECT
from service.grants.tokens import digest_of
from service.index import backlog


@dataclass(frozen=True)
class Generation:
    id: int
    corpus: str
    name: str
    model: str
    dimension: int | None
    projects: list[str]
    url: str | None
    response_model: str | None
    token_variable: str | None
    token_digest: str | None
    active: bool
    paused: bool
    error: str | None

    def covers(self, projects: Iterable[str]) -> bool:
        """Whether it may embed text of these projects. Text of no project needs `*`. In SQL, see `backlog.COVERS`."""
        wanted = set(projects)
        return EVERY_PROJECT in self.projects or (bool(wanted) and wanted <= set(self.projects))

    def is_named_by(self, provider: ProviderSettings) -> bool:
        return (self.corpus, self.name) == (provider.corpus, provider.generation)

    def conflict_with(self, provider: ProviderSettings) -> str | None:
        if self.url and (self.model, self.dimension) == (provider.model, provider.dimension):
            return None
        return (
            f"Generation {self.name} is bound to {self.model} with {self.dimension} dimensions; "
            "another model or dimension needs a new BACKSTORY_EMBED_GENERATION."
        )


_SELECT = f"SELECT {', '.join(column.name for column in fields(Generation))} FROM generations"

_CREATE = """
INSERT INTO generations (corpus, name, model, dimension, projects, url, response_model, token_variable, token_digest,
                         active)
VALUES (%(corpus)s, %(name)s, %(model)s, %(dimension)s, %(projects)s, %(url)s, %(response_model)s, %(token_variable)s,
        %(token_digest)s,
        -- In an empty corpus the local model has no vectors to catch up on, so its generation starts out active.
        %(url)s::text IS NULL AND NOT EXISTS (SELECT FROM shelves WHERE corpus = %(corpus)s AND passages > 0)
                              AND NOT EXISTS (SELECT FROM generations WHERE corpus = %(corpus)s AND active))
ON CONFLICT (corpus, name) DO NOTHING RETURNING id
"""

_RECONFIGURE = """
UPDATE generations SET projects = %(projects)s, url = %(url)s, response_model = %(response_model)s,
                       token_variable = %(token_variable)s, token_digest = %(token_digest)s
WHERE id = %(id)s
"""


def list_generations(db: Db, corpus: str) -> list[Generation]:
    return [Generation(**row) for row in db.rows(f"{_SELECT} WHERE corpus = %(corpus)s ORDER BY id", corpus=corpus)]


def active_generation(db: Db, corpus: str) -> Generation | None:
    row = db.row(f"{_SELECT} WHERE corpus = %(corpus)s AND active", corpus=corpus)
    return Generation(**row) if row else None


def generation_by_id(db: Db, generation_id: int) -> Generation | None:
    row = db.row(f"{_SELECT} WHERE id = %(id)s", id=generation_id)
    return Generation(**row) if row else None


def generation_named(db: Db, corpus: str, name: str) -> Generation:
    if row := db.row(f"{_SELECT} WHERE corpus = %(corpus)s AND name = %(name)s", corpus=corpus, name=name):
        return Generation(**row)
    raise NotFound("There is no such index generation.")


def local_name(settings: Settings) -> str:
    return f"local:{settings.local_model}"


def configured_name(settings: Settings, corpus: str) -> str:
    provider = _provider_for(settings, corpus)
    return provider.generation if provider else local_name(settings)


def ensure_generation(db: Db, settings: Settings, corpus: str) -> Generation:
    """Return the generation that the settings describe. A new one has every passage within its reach queued.

    It may take the corpus's index lock, so call it before anything else in the transaction touches passages.
    """
    name = configured_name(settings, corpus)
    try:
        return generation_named(db, corpus, name)
    except NotFound:
        backlog.lock_corpus(db, corpus, shared=False)
        if created := db.value(_CREATE, corpus=corpus, name=name, **_description(settings, corpus)):
            backlog.enqueue_missing(db, created)
        return generation_named(db, corpus, name)


def adopt_settings(db: Db, settings: Settings, corpus: str) -> Generation:
    """As `ensure_generation`, and record a provider's new URL, credential or grant. The model can't change."""
    generation = ensure_generation(db, settings, corpus)
    if (provider := _provider_for(settings, corpus)) is None:
        return generation
    if conflict := generation.conflict_with(provider):
        raise RevisionConflict(conflict)
    described = _description(settings, corpus)
    if all(getattr(generation, column) == value for column, value in described.items()):
        return generation
    backlog.lock_corpus(db, corpus, shared=False)
    db.execute(_RECONFIGURE, id=generation.id, **described)
    if generation.projects != provider.projects:
        backlog.refuse_work_outside_grant(db, generation.id)
        backlog.enqueue_missing(db, generation.id)
    return generation_named(db, corpus, generation.name)


def make_active(db: Db, generation: Generation) -> None:
    """The caller holds the corpus's index lock alone."""
    db.execute("UPDATE generations SET active = false WHERE corpus = %(corpus)s AND active", corpus=generation.corpus)
    db.execute("UPDATE generations SET active = true WHERE id = %(id)s", id=generation.id)


def set_paused(db: Db, generation_id: int, *, paused: bool) -> None:
    """It also clears the last error, which would otherwise keep new passages waiting for the next pass."""
    statement = "UPDATE generations SET paused = %(paused)s, error = NULL WHERE id = %(id)s"
    db.execute(statement, id=generation_id, paused=paused)


def set_dimension(db: Db, generation_id: int, dimension: int) -> None:
    statement = "UPDATE generations SET dimension = %(dimension)s WHERE id = %(id)s"
    db.execute(statement, id=generation_id, dimension=dimension)


def set_error(db: Db, generation_id: int, error: str | None) -> None:
    db.execute("UPDATE generations SET error = %(error)s WHERE id = %(id)s", id=generation_id, error=error)


def delete_if_inactive(db: Db, generation_id: int) -> bool:
    return bool(db.execute("DELETE FROM generations WHERE id = %(id)s AND NOT active", id=generation_id))


def _provider_for(settings: Settings, corpus: str) -> ProviderSettings | None:
    return settings.provider if settings.provider and settings.provider.corpus == corpus else None


def _description(settings: Settings, corpus: str) -> dict[str, object]:
    if (provider := _provider_for(settings, corpus)) is None:
        remote_only = dict.fromkeys(("dimension", "url", "response_model", "token_variable", "token_digest"))
        return {**remote_only, "model": settings.local_model, "projects": [EVERY_PROJECT]}
    return {
        "model": provider.model,
        "dimension": provider.dimension,
        "projects": provider.projects,
        "url": provider.url,
        "response_model": provider.response_model,
        "token_variable": provider.token_variable,
        "token_digest": digest_of(settings.environ[provider.token_variable].strip()),
    }
