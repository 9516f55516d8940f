"""What deploy/ and the Dockerfile name is real: commands, variables, probes and metrics."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

import valkey_server
from harness import eventually
from tidings import cli, settings
from tidings.errors import CannotStart

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
DOCKERFILE = (ROOT / "Dockerfile").read_text()
IMAGE_VARIABLES = dict(re.findall(r"(TIDINGS_\w+)=(\S+)", DOCKERFILE))
PROMTOOL = shutil.which("promtool") or shutil.which(ROOT / ".venv/bin/promtool")
LONG = "long-enough-for-a-secret"


def containers():
    for file in sorted((DEPLOY / "kubernetes").glob("*.yaml")):
        for resource in yaml.safe_load_all(file.read_text()):
            spec = resource.get("spec", {})
            if pod := spec.get("jobTemplate", {"spec": spec})["spec"].get("template"):
                assert pod["spec"]["enableServiceLinks"] is False
                yield from pod["spec"]["containers"]


def roles(words, variables, config=None):
    """Those of the server that this command starts, if it starts one."""
    arguments = cli._parse(words)
    chosen = settings.load({"config": config and str(config)}, variables)
    return set(getattr(arguments, "role", None) or ()), chosen


def test_the_image_and_the_units_run_real_commands_with_real_variables():
    _, chosen = roles(json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1]), IMAGE_VARIABLES)
    assert f"EXPOSE {chosen.port}\n" in DOCKERFILE
    units = [file.read_text() for file in (DEPLOY / "systemd").glob("*.service")]
    assert len(units) == 2
    for unit in units:
        command = shlex.split(re.search(r"^ExecStart=(.*)", unit, re.MULTILINE)[1])
        _, chosen = roles(command[1:], dict(re.findall(r"Environment=(\w+)=(\S+)", unit)))
        assert chosen.data == "/var/lib/tidings"


def test_compose_and_kubernetes_each_make_a_whole_cluster():
    text = re.sub(r"\$\{[^}]*\}", LONG, (DEPLOY / "compose.yaml").read_text())
    nodes = [service for service in yaml.safe_load(text)["services"].values() if "build" in service]
    compose = [
        roles(n["command"], IMAGE_VARIABLES | n["environment"], DEPLOY / "tidings.toml") for n in nodes
    ]

    example = yaml.safe_load((DEPLOY / "kubernetes/secret.example.yaml").read_text())["stringData"]
    with pytest.raises(CannotStart, match="TIDINGS_SECRET"):
        settings.load({}, example)
    variables = IMAGE_VARIABLES | {name: value.replace("FILL-IN", LONG) for name, value in example.items()}
    pods = [roles(each["args"], variables, DEPLOY / "kubernetes/tidings.toml") for each in containers()]
    for cluster in (compose, pods):
        assert set().union(*(own for own, _ in cluster)) == {"api", "redirect", "worker", "crawler"}
        assert all(chosen.valkey_url and chosen.workers == 1 for _, chosen in cluster)


def samples(server):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    return [sample for family in families for sample in family.samples]


def value(server, name, **labels):
    return sum(s.value for s in samples(server) if s.name == name and labels.items() <= s.labels.items())


def test_every_metric_label_and_probe_is_served(install, postgres, hooks):
    valkey_server.require()
    with valkey_server.ValkeyServer() as valkey:
        server = install(postgres.new_database(), valkey_url=valkey.url, secret=LONG).start()
        server.post("/v1/users/ada/devices", {"platform": "webhook", "url": hooks.url("/ada")})
        server.deliver(users=["ada"])
        server.post("/v1/users/ada/watches", {"url": hooks.url("/product")})  # No crawler comes for it.
        server.http.get("/" + server.post("/v1/links", {"url": "https://shop.example/"})["alias"])
        server.post("/v1/queues/pause", {"task": "held"})
        server.send(users=["ada"], task="held", priority="high")
        hooks.hang("/ada")
        server.send(users=["ada"])
        eventually(lambda: value(server, "tidings_redirects_total") == 1 and hooks.hanging)
        assert (value(server, "tidings_brakes", app="default"), value(server, "tidings_valkey_up")) == (1, 1)
        assert value(server, "tidings_lane_age_seconds", priority="high") > 0
        assert value(server, "tidings_oldest_wait_seconds", priority="high") == 0
        assert value(server, "tidings_crawl_lag_seconds") > 0

        rules = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
        panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
        labels = {sample.name: {*sample.labels, "job", "instance"} for sample in samples(server)}
        for query in [*rules, *(target for panel in panels for target in panel["targets"])]:
            used = " ".join(
                re.findall(r"by \(([^)]*)\)", query["expr"]) + re.findall(r"(\w+)=\"", query["expr"])
            )
            for name in re.findall(r"\b(?:tidings|process)_\w+", query["expr"]):
                assert set(re.findall(r"\w+", used)) <= labels[name], query

        probes = [probe for each in containers() for name, probe in each.items() if name.endswith("Probe")]
        assert {server.http.get(probe["httpGet"]["path"]).status_code for probe in probes} == {200}
        check = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
        port = {"TIDINGS_PORT": server.environment["TIDINGS_PORT"]}
        assert subprocess.run([sys.executable, *check[1:]], env=port).returncode == 0

        valkey.kill()
        eventually(lambda: value(server, "tidings_valkey_up") == 0)
        assert value(server, "tidings_database_up") == 1
        postgres.drop_database(server.database_url)
        assert [s.value for s in samples(server) if s.name == "tidings_database_up"] == [0]
        assert subprocess.run([sys.executable, *check[1:]], env=port).returncode == 1


@pytest.mark.skipif(not PROMTOOL, reason="promtool is not installed")
def test_each_alert_fires_when_it_should():
    subprocess.run([PROMTOOL, "test", "rules", DEPLOY / "prometheus/alerts.test.yml"], check=True)
