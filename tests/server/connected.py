"""Providers set through the API, and what the tests of channels, receipts and events share."""

from pathlib import Path

from harness import Api

PHONE = "+14155550123"


def section_of(simulator, **keys):
    """Its settings as the API takes them, with no files."""
    section = dict(simulator.section)
    if "key_file" in section:
        section["key"] = Path(section.pop("key_file")).read_text()
    return section | keys


def connect(api, name, simulator, **keys):
    api.put(f"/v1/providers/{name}", section_of(simulator, **keys))
    return simulator


def person(name):
    return {"id": name, "email": f"{name}@example.com"}


def mail(api, *names, **fields):
    """Mails these people, and returns the notification's id once nothing is pending."""
    return api.deliver(users=[person(name) for name in names], channels=["email"], **fields)["id"]


def register(api, user, **device):
    return api.post(f"/v1/users/{user}/devices", device)


def only(api, notification, **query):
    (delivery,) = api.deliveries(notification, **query)
    return delivery


def attempts(api, notification, **query):
    return [(each["provider"], each["outcome"]) for each in only(api, notification, **query)["attempts"]]


def report(api, delivery, event):
    """As a client does, with no key."""
    body = {"delivery": delivery, "event": event}
    return api.http.post("/v1/receipts", json=body, headers={"Authorization": ""})


def suppressions(api, **query):
    return {(s["address"], s["scope"], s["reason"]) for s in api.items("/v1/suppressions", **query)}


def neighbour(api):
    """Another app on the same server, with a key of its own."""
    name = f"{api.app}-neighbour"
    api.post("/v1/apps", {"name": name})
    return Api(api.url, api.post("/v1/keys", {"app": name})["key"], name)


def alarms(server):
    return [line for line in server.log().splitlines() if '"level":"error"' in line]
