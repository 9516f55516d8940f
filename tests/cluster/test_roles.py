"""Processes with different roles, working as one server."""

from harness import eventually


def with_hooks(api, hooks, count, topic="news"):
    records = (
        {"id": f"u{n}", "topics": [topic], "devices": [{"platform": "webhook", "url": hooks.url(f"/u{n}")}]}
        for n in range(count)
    )
    assert api.load(records)["errors"] == []


def test_what_one_node_accepts_the_workers_send_once(node, hooks, valkey):
    api = node("api")
    with_hooks(api, hooks, 3000)
    sent = api.send(topics=["news"])
    assert api.status(sent)["state"] == "sending" and hooks.attempts == []
    workers = [node("worker"), node("worker")]
    assert api.finished(sent)["counts"] == {"inbox": {"delivered": 3000}, "webhook": {"dispatched": 3000}}
    assert api.deliver(topics=["news"])["counts"]["webhook"] == {"dispatched": 3000}
    assert api.deliver(users=["u1"])["counts"]["webhook"] == {"dispatched": 1}
    assert len({call.id for call in hooks.attempts}) == len(hooks.attempts) == 6001
    assert workers[0].http.get("/v1/users").status_code == 404
    eventually(lambda: valkey.client.keys() == [])
    assert [each.stop() for each in (api, *workers)] == [0, 0, 0]
    assert '"level":"error"' not in "".join(each.log() for each in (api, *workers))


def test_several_processes_share_a_port_and_one_rate(node, hooks):
    api = node(workers=3, providers={"webhook": {"type": "webhook", "rate": 400}})
    with_hooks(api, hooks, 600)
    assert api.deliver(topics=["news"])["counts"]["webhook"] == {"dispatched": 600}
    assert api.stop() == 0
    assert api.log().count('"event":"stopped"') == 3
