"""A loopback HTTP server around one function, and a mock judge built on it."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Response(NamedTuple):
    """`body` is bytes, text, data to send as JSON, or a generator of bytes to stream."""

    status: int = 200
    body: object = b""
    headers: dict | None = None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        url, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        request = Request(self.command, url.path, query, self.headers, self.rfile.read(size))
        if len(request.body) < size:
            return
        self.server.owner.requests.append(request)
        response = self.server.owner.respond(request)
        if response is None:
            self.close_connection = True
            return
        status, body, headers = (
            response if isinstance(response, Response) else Response(200, response)
        )
        headers = dict(headers or {})
        if isinstance(body, dict | list):
            body = json.dumps(body)
            headers.setdefault("Content-Type", "application/json")
        if isinstance(body, str):
            body = body.encode()
        headers |= (
            {"Content-Length": len(body)} if isinstance(body, bytes) else {"Connection": "close"}
        )
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        for piece in [body] if isinstance(body, bytes) else body:
            self.wfile.write(piece)

    do_GET = do_POST = do_DELETE = answer  # noqa: N815

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256


class Server:
    """`respond(request)` returns a `Response`, a bare body, or None to drop the connection."""

    def __init__(self, respond, tls=None):
        self.respond, self.requests = respond, []
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        self._listener.owner = self
        if tls:
            self._listener.socket = tls.wrap_socket(self._listener.socket, server_side=True)
        self.port = self._listener.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._listener.shutdown()
        self._listener.server_close()


def completion(content, finish_reason="stop", prompt_tokens=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    usage = prompt_tokens and {"prompt_tokens": prompt_tokens, "completion_tokens": 50}
    return {"choices": [choice], "usage": usage}


def prompt_of(request):
    return "\n".join(message["content"] for message in request.json["messages"])


def ratings(request, rating=None, quote=""):
    """The text of a reply that gives every criterion `rating`; by default, the best."""
    system = request.json["messages"][0]["content"]
    criteria, scale = system.split("\nCriteria:\n")[1].split("\n\n")[:2]
    best = len(scale.splitlines()) - 2
    entry = {"evidence": "Mock.", "quote": quote, "rating": best if rating is None else rating}
    return json.dumps({line.split(":")[0]: entry for line in criteria.splitlines()})


class MockJudge(Server):
    """Praises everything, unless `script(request)` returns another response.

    It proves plumbing, never the quality of grades.
    """

    def __init__(self, latency=0):
        super().__init__(self._respond)
        self.script, self.latency = lambda request: None, latency
        self.running = self.most_at_once = 0
        self._lock = threading.Lock()

    @property
    def prompts(self):
        return [prompt_of(request) for request in self.requests]

    def _respond(self, request):
        with self._lock:
            self.running += 1
            self.most_at_once = max(self.most_at_once, self.running)
        try:
            time.sleep(self.latency)
            return self.script(request) or completion(
                ratings(request), prompt_tokens=len(request.body) // 4
            )
        finally:
            with self._lock:
                self.running -= 1
