"""Nodes in processes of their own, and what the cluster's tests ask of them."""

import sys
from urllib.parse import urlsplit

from chaos import launcher
from harness import PUBLIC_URL, Server

SECRET = "one-secret-for-every-node"
ONLY_LOOPBACK = {"allow": ["127.0.0.1/32"], "public": False}


class Cluster:
    def __init__(self, folder, database_url, valkey_url, **settings):
        self.folder, self.database_url, self.nodes = folder, database_url, []
        self.settings = {"network": ONLY_LOOPBACK, "public_url": PUBLIC_URL, "retry": {"base_delay": 0.02}}
        self.settings |= {"valkey_url": valkey_url, "secret": SECRET} | settings

    def node(self, *roles, database_url=None, flags=(), **settings):
        """One more, not yet started. `flags` are the launcher's."""
        chosen = self.settings | {"role": list(roles) or None} | settings
        chosen = {name: value for name, value in chosen.items() if value is not None}
        node = Server(self.folder / f"node-{len(self.nodes)}", database_url or self.database_url, chosen)
        node.command = [sys.executable, launcher.__file__, *flags]
        self.nodes.append(node)
        return node

    def close(self):
        for node in self.nodes:
            node.kill()


def together(*nodes):
    for node in nodes:
        node.process = node.spawn()
    return [node.wait_until_serving() for node in nodes]


def with_hooks(api, hooks, count, topic="news"):
    records = (
        {"id": f"u{n}", "topics": [topic], "devices": [{"platform": "webhook", "url": hooks.url(f"/u{n}")}]}
        for n in range(count)
    )
    assert api.load(records)["errors"] == []


def senders(requests):
    """The processes that made them."""
    return {int(request.headers["sender"]) for request in requests}


def at_port(url, port):
    return url.replace(f":{urlsplit(url).port}", f":{port}")


def errors_of(*nodes):
    return [line for node in nodes for line in node.log().splitlines() if '"level":"error"' in line]
