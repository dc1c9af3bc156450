import itertools
import json
import time

import numpy as np
import pytest

from service.foundation.settings import SettingsError, load_settings
from service.index.embedder import AnswerInvalid, ModelMismatch, ProviderUnavailable
from service.index.provider import Provider


def embed(remote, texts=("a", "b c"), seconds=5, answers_as="m"):
    return Provider(f"{remote.url}/embed", "m", answers_as, remote.dimension, "secret").embed(texts, seconds=seconds)


def answer(*embeddings, indexes=(0, 1)):
    return {"model": "m", "data": [{"index": n, "embedding": e} for n, e in zip(indexes, embeddings, strict=False)]}


def test_the_request_is_exact_and_the_answer_may_come_in_any_order(provider):
    vectors = embed(provider)
    (request,) = provider.requests
    assert (request.path, request.json) == ("/embed", {"model": "m", "input": ["a", "b c"]})
    assert request.headers["Authorization"] == "Bearer secret"
    assert np.allclose(vectors[0], provider.vector("a"))
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)


@pytest.mark.parametrize(
    ("response", "failure"),
    [
        ((429, b"", {}), ProviderUnavailable),
        ((503, b"", {}), ProviderUnavailable),
        ((401, b"bad key: secret", {}), AnswerInvalid),
        ((307, b"", {"Location": "/elsewhere"}), AnswerInvalid),
        ((200, b"<html>", {}), AnswerInvalid),
        ([], AnswerInvalid),
        (answer([1, 0]), AnswerInvalid),
        (answer([1, 0], [0, 1], indexes=(0, 0)), AnswerInvalid),
        (answer([1, 0], [0, 1], indexes=(False, True)), AnswerInvalid),
        (answer([1, 0], [0, 1, 0]), AnswerInvalid),
        (answer([1, 0], [0, "1"]), AnswerInvalid),
        (answer([1, 0], [0, True]), AnswerInvalid),
        (answer([1, 0], [0, float("nan")]), AnswerInvalid),
        (answer([1, 0], [0, 1e200]), AnswerInvalid),
        ((200, itertools.repeat(b" " * 65536), {}), AnswerInvalid),
        (answer([1, 0], [0, 1]) | {"model": "secret"}, ModelMismatch),
    ],
)
def test_each_failure_is_told_apart_and_never_quotes_the_provider(provider, response, failure):
    provider.dimension, provider.respond = 2, lambda request: response
    with pytest.raises(failure) as raised:
        embed(provider)
    assert "secret" not in str(raised.value)
    assert len(provider.requests) == 1


def test_the_deadline_covers_an_answer_that_drips(provider):
    provider.respond = lambda request: (200, (time.sleep(0.05) or b" " for _ in range(200)), {})
    with pytest.raises(ProviderUnavailable, match="within"):
        embed(provider, seconds=0.3)


def test_the_answer_may_carry_the_servers_own_name_for_the_model(provider):
    provider.respond = lambda request: provider.embed(request) | {"model": "m-v2"}
    assert len(embed(provider, answers_as="m-v2")) == 2


def test_the_largest_batch_of_wide_indented_doubles_fits_the_cap(provider):
    provider.dimension = 3072
    provider.vector = lambda text: [-0.00012345678901234567] * 3072
    provider.respond = lambda request: (200, json.dumps(provider.embed(request), indent=2).encode(), {})
    largest = Provider("", "m", "m", 3072, "").largest_batch
    assert embed(provider, ["text"] * largest).shape == (largest, 3072)


@pytest.mark.parametrize(
    "change",
    [
        {"URL": "http://provider.invalid/v1"},
        {"URL": "https://user:pw@provider.invalid/v1"},
        {"URL": "https://provider.invalid/v1?key=1"},
        {"URL": "https://provider.invalid/v1#x"},
        {"PROJECTS": "[]"},
        {"PROJECTS": "api"},
        {"DIMENSION": "0"},
        {"BATCH_SIZE": "many"},
        {"MODEL": ""},
    ],
)
def test_bad_or_partial_settings_are_named(provider, change):
    with pytest.raises(SettingsError, match=f"BACKSTORY_EMBED_{next(iter(change))}"):
        load_settings(provider.settings("acme", **change))


def test_settings_are_also_read_under_the_other_prefix(provider):
    named = {
        name.replace("BACKSTORY", "AGENTIHOOKS_SESSION"): value for name, value in provider.settings("acme").items()
    }
    settings = load_settings(named)
    assert settings.provider.token_variable == "AGENTIHOOKS_SESSION_EMBED_TOKEN"
    limits = settings.embed_session_limit, settings.embed_batch_size, settings.embed_batch_chars
    assert (*limits, settings.embed_max_batches) == (100, 32, 64_000, 8)
