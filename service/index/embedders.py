"""Finds the embedder for a generation."""

import logging
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from urllib.parse import urlsplit

from service.foundation.process_local import ProcessLocal
from service.grants import EVERY_PROJECT
from service.grants.tokens import digest_of
from service.index.embedder import Embedder, ModelMismatch, NoEmbedder
from service.index.generations import Generation
from service.index.local_model import LocalModel
from service.index.provider import Provider
from service.runtime import Runtime

log = logging.getLogger(__name__)

RELOAD_SECONDS = 10


class Embedders:
    """One for each runtime: ask for it with `runtime.part(Embedders)`."""

    def __init__(self, runtime: Runtime) -> None:
        self._settings = runtime.settings
        self._loading: ProcessLocal[dict[str, tuple[float, Future[LocalModel]]]] = ProcessLocal(dict)
        self._lock = threading.Lock()
        self._model = cache(LocalModel)

    def load_before_forking(self) -> None:
        """Load the model once for all child processes. Forking is safe, since it starts no threads until it is used."""
        with suppress(NoEmbedder):  # each child then tries for itself, and says why it can't
            self._model(self._settings.local_model)

    def warm(self) -> None:
        """Start loading the local model, so that the first search doesn't wait for it."""
        if self._settings.provider is None:
            self._load(self._settings.local_model)

    def of(self, generation: Generation, *, wait: float) -> Embedder:
        if generation.url is not None:
            return self._provider(generation, generation.url)
        try:
            return self._load(generation.model).result(timeout=wait)
        except TimeoutError:
            raise NoEmbedder(f"The model {generation.model} is still loading.") from None

    def configured_local_model(self) -> LocalModel | None:
        """None if the settings name a provider, or the model is not loaded yet."""
        model = None if self._settings.provider else self._load(self._settings.local_model)
        return model.result() if model and model.done() and not model.exception() else None

    def is_at_hand(self, generation: Generation) -> bool:
        """Whether a text can be embedded at once, with no wait for a provider or for a model that is still loading."""
        return generation.url is None and self._load(generation.model).done()

    def can_serve(self, generation: Generation) -> bool:
        return generation.url is None or bool(self._credential(generation))

    def _provider(self, generation: Generation, url: str) -> Provider:
        configured = self._settings.provider
        if configured and generation.is_named_by(configured):
            if conflict := generation.conflict_with(configured):
                raise ModelMismatch(conflict)
            # The settings may allow fewer projects than before. Until a pass has checked the queue against them, it
            # may hold text that the provider must no longer see.
            if EVERY_PROJECT not in configured.projects and not set(generation.projects) <= set(configured.projects):
                raise NoEmbedder(f"{generation.name} was made for more projects than BACKSTORY_EMBED_PROJECTS names.")
        if not self._settings.may_send_to(url):  # the generation outlives the settings that it was made under
            raise NoEmbedder(f"{generation.name} is at a plain-HTTP host that BACKSTORY_PLAIN_HTTP_HOSTS doesn't name.")
        if not (token := self._credential(generation)):
            raise NoEmbedder(f"{generation.token_variable} does not hold the credential for {generation.name} here.")
        assert generation.dimension is not None
        answers_as = generation.response_model or generation.model
        direct = self._settings.is_neighbour(url)
        return Provider(url, generation.model, answers_as, generation.dimension, token, direct)

    def _credential(self, generation: Generation) -> str:
        token = self._settings.environ.get(generation.token_variable or "", "").strip()
        configured = self._settings.provider
        if configured and configured.token_variable == generation.token_variable:
            # After a change of provider the same variable holds the new one's key, which the old one must not get.
            same_server = urlsplit(configured.url)[:2] == urlsplit(generation.url or "")[:2]
            return token if same_server or digest_of(token) == generation.token_digest else ""
        return token

    def _load(self, name: str) -> Future[LocalModel]:
        """Load in the background: a download can take minutes, and a search waits for a second."""

        def load(model: Future[LocalModel]) -> None:
            try:
                model.set_result(self._model(name))
            except Exception as error:
                failure = error if isinstance(error, NoEmbedder) else NoEmbedder(f"{name} can't be loaded: {error}")
                log.warning("%s Search is by keyword alone until it can.", failure)
                model.set_exception(failure)

        with self._lock:
            loading = self._loading.get()
            started, model = loading.get(name, (0.0, None))
            if model is None or (model.done() and model.exception() and time.monotonic() > started + RELOAD_SECONDS):
                model = Future()
                loading[name] = (time.monotonic(), model)
                threading.Thread(target=load, args=(model,), daemon=True).start()
            return model
