"""Stand-ins for other people's servers, on loopback."""

import json
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

PROVIDER_TOKEN = "provider-credential-7c1d"


class RemoteServer:
    """Records each POST, and answers with `self.respond(request)`.

    That returns a JSON value, or `(status, body, headers)`, where the body may be an iterable of bytes to stream.
    """

    def __init__(self, respond):
        self.respond = respond
        self.requests = []
        remote = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                raw = self.rfile.read(int(self.headers["Content-Length"]))
                request = SimpleNamespace(path=self.path, headers=self.headers, raw=raw, json=json.loads(raw))
                remote.requests.append(request)
                answer = remote.respond(request)
                status, body, headers = answer if isinstance(answer, tuple) else (200, json.dumps(answer).encode(), {})
                self.send_response(status)
                framing = {"Content-Length": len(body)} if isinstance(body, bytes) else {"Connection": "close"}
                for name, value in (framing | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                for chunk in [body] if isinstance(body, bytes) else body:
                    self.wfile.write(chunk)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *args: None  # clients that give up early are part of the tests
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Provider(RemoteServer):
    """An embedding provider whose vectors are bags of words, listed in reverse order."""

    def __init__(self, dimension=16):
        super().__init__(self.embed)
        self.dimension = dimension

    def embed(self, request):
        data = [{"index": n, "embedding": self.vector(text)} for n, text in enumerate(request.json["input"])]
        return {"model": request.json["model"], "data": data[::-1]}

    def vector(self, text):
        vector = [0.0] * self.dimension
        for word in text.lower().split():
            vector[zlib.crc32(word.encode()) % self.dimension] += 1
        return vector

    @property
    def texts(self):
        return [text for request in self.requests for text in request.json["input"]]

    def settings(self, corpus, **changes):
        chosen = {
            "CORPUS": corpus,
            "PROJECTS": '["*"]',
            "GENERATION": "g1",
            "MODEL": "bag-of-words",
            "DIMENSION": self.dimension,
            "URL": f"{self.url}/v1/embeddings",
            "TOKEN": PROVIDER_TOKEN,
        }
        return {f"BACKSTORY_EMBED_{name}": str(value) for name, value in (chosen | changes).items()}
