from contextlib import closing

import pytest
from nodes import Cluster

import valkey_server


@pytest.fixture
def valkey():
    valkey_server.require()
    with valkey_server.ValkeyServer() as server:
        yield server


@pytest.fixture
def cluster(postgres, valkey, tmp_path):
    """One of the test's own, with no node yet."""
    with closing(Cluster(tmp_path, postgres.new_database(), valkey.url)) as cluster:
        yield cluster


@pytest.fixture
def node(cluster):
    """Starts one more node of the test's cluster, with these roles and settings."""
    return lambda *roles, **settings: cluster.node(*roles, **settings).start()
