"""A proxy in front of a real server, which records requests and can spoil chosen ones."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx

# The server does the work, and its answer never arrives.
LOSE_ANSWER = object()


class Seen(NamedTuple):
    method: str
    target: str
    body: bytes


def problem(status, code):
    return {
        "type": f"urn:tidings:{code}",
        "title": code,
        "status": status,
        "code": code,
        "detail": f"{code}.",
    }


class GoBetween(ThreadingHTTPServer):
    """Each entry of `script` meets one request: None, LOSE_ANSWER, (status, body, headers?), or a function
    that rewrites the server's JSON."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream = httpx.Client(base_url=upstream, trust_env=False, verify=False, timeout=60)
        self.script, self.seen = deque(), []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.upstream.close()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.read_body()
        self.server.seen.append(Seen(self.command, self.path, body))
        fate = self.server.script.popleft() if self.server.script else None
        if isinstance(fate, tuple):
            return self.answer(*fate)
        headers = {n: v for n in ("Authorization", "Content-Type", "Tidings-App") if (v := self.headers[n])}
        reply = self.server.upstream.request(self.command, self.path, content=body, headers=headers)
        if fate is LOSE_ANSWER:
            return None
        return self.answer(reply.status_code, fate(reply.json()) if fate else reply.content)

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = relay

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while (piece := self.rfile.read(int(self.rfile.readline(), 16) + 2)) != b"\r\n":
            body += piece[:-2]
        return body

    def answer(self, status, body, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(body))} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
