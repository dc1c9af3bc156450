"""A model server on the operator's own network."""

import contextlib
import socket
from types import SimpleNamespace

import pytest

from service.foundation import outbound
from service.foundation.process_local import ProcessLocal
from service.foundation.settings import SettingsError, load_settings
from service.index.embedder import NoEmbedder
from service.index.embedders import Embedders
from service.maintenance.abstractors import Chat
from service.runtime import Runtime
from tests.support.remote import RemoteServer

HOSTS = "BACKSTORY_PLAIN_HTTP_HOSTS"


@pytest.fixture
def ollama(provider, monkeypatch):
    """The stand-in provider's URL under a container's name, with a proxy set, as Docker sets one."""
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **named: look_up("127.0.0.1", *rest, **named))
    with contextlib.closing(RemoteServer(lambda _: (502, b"", {}))) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        fresh = {direct: ProcessLocal(client._make) for direct, client in outbound._clients.items()}
        monkeypatch.setattr(outbound, "_clients", fresh)
        yield provider.url.replace("127.0.0.1", "ollama")
        assert proxy.requests == []


def embedder_at(url, environ):
    generation = SimpleNamespace(name="g0", url=url, model="m", response_model=None, dimension=16, token_variable="KEY")
    return Embedders(Runtime(load_settings(environ | {"KEY": "unused"}))).of(generation, wait=0)


def test_a_named_host_is_reached_past_the_proxy(ollama, provider):
    assert load_settings(provider.settings("team", URL=ollama) | {HOSTS: "tei, Ollama"}).provider.url == ollama
    assert embedder_at(ollama, {HOSTS: "ollama"}).embed(["a heron"], seconds=5).shape == (1, 16)

    provider.respond = lambda _: {"choices": [{"message": {"content": '["Herons wade."]'}}]}
    chat = Chat(load_settings({"BACKSTORY_CHAT_URL": ollama, "BACKSTORY_CHAT_MODEL": "m", HOSTS: "ollama"}))
    assert chat.summarise("herons", ["One wades.", "So does another."], 1)[0].text == "Herons wade."


def test_a_stored_generation_gets_nothing_once_its_host_is_off_the_list():
    with pytest.raises(NoEmbedder, match=HOSTS):
        embedder_at("http://ollama:11434/v1/embeddings", {})


@pytest.mark.parametrize("url", ["http://tei/v1", "http://ollama.example/v1", "http://my-ollama/v1", "ftp://ollama/v1"])
def test_other_hosts_need_https(provider, url):
    with pytest.raises(SettingsError, match=f"EMBED_URL: must be an https.*{HOSTS}"):
        load_settings(provider.settings("team", URL=url) | {HOSTS: "ollama"})
    with pytest.raises(SettingsError, match="CHAT_URL: must be an https"):
        load_settings({"BACKSTORY_CHAT_URL": url, "BACKSTORY_CHAT_MODEL": "m", HOSTS: "ollama"})


@pytest.mark.parametrize("hosts", ["*", "ollama:11434", "http://ollama", "ollama,"])
def test_the_list_holds_only_names(hosts):
    with pytest.raises(SettingsError, match=f"{HOSTS}: must be host names"):
        load_settings({HOSTS: hosts})
