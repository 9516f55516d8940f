"""Audiences with devices, for the tests of sending."""

from collections import Counter


def hooked(api, hooks, topic, count, **device):
    """Subscribers named `topic-0` and on, each with a webhook at the path of their name."""
    users = [f"{topic}-{number}" for number in range(count)]
    records = (
        {
            "id": user,
            "topics": [topic],
            "devices": [{"platform": "webhook", "url": hooks.url(f"/{user}")} | device],
        }
        for user in users
    )
    assert api.load(records)["errors"] == []
    return users


def token_of(user):
    return user.encode().hex()


def with_phones(api, topic, count, **device):
    users = [f"{topic}-{number}" for number in range(count)]
    records = (
        {"id": user, "topics": [topic], "devices": [{"platform": "apns", "token": token_of(user)} | device]}
        for user in users
    )
    assert api.load(records)["errors"] == []
    return users


def topics_of(calls):
    return [call.path[1:].rpartition("-")[0] for call in calls]


def repeats(calls):
    return [key for key, count in Counter((call.id, call.path) for call in calls).items() if count > 1]


def tries(api, notification, **query):
    """The outcomes of the attempts of the only delivery."""
    (delivery,) = api.deliveries(notification, **query)
    return [attempt["outcome"] for attempt in delivery["attempts"]]


def provider(api, name):
    return next(each for each in api.items("/v1/providers") if each["name"] == name)


def paced(rate):
    return {"webhook": {"type": "webhook", "rate": rate}}


def assert_nothing_left(server):
    assert server.sql("SELECT count(*) FROM jobs") == [(0,)]
    assert server.sql("SELECT * FROM backlogs WHERE pending <> 0") == []
