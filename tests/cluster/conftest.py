import pytest

import valkey_server
from harness import LOOPBACK, PUBLIC_URL, Server

SECRET = "one-secret-for-every-node"


@pytest.fixture
def valkey():
    valkey_server.require()
    with valkey_server.ValkeyServer() as server:
        yield server


@pytest.fixture
def node(postgres, valkey, tmp_path):
    """Starts one more node of the test's cluster, with these roles and settings."""
    database_url, nodes = postgres.new_database(), []

    def node(*roles, start=True, environment=None, **settings):
        defaults = {"network": LOOPBACK, "public_url": PUBLIC_URL, "retry": {"base_delay": 0.02}}
        defaults |= {"valkey_url": valkey.url, "secret": SECRET, "role": list(roles) or None}
        chosen = {name: value for name, value in (defaults | settings).items() if value is not None}
        nodes.append(Server(tmp_path / f"node-{len(nodes)}", database_url, chosen, environment))
        return nodes[-1].start() if start else nodes[-1]

    yield node
    for each in nodes:
        each.kill()
