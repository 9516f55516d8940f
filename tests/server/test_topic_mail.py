"""Mail to topics and to bare addresses, and the ways out of it."""

import itertools

import httpx
import pytest
from problems import holds_nothing, refused

from harness import PUBLIC_URL, Api, Server
from tidings.simulator import SmtpSimulator, running

APPS = [f"mail-{n}" for n in range(12)]


@pytest.fixture(scope="module")
def post_office(new_database, tmp_path_factory):
    """One server for the module, with a mail provider for each of its apps."""
    smtp = SmtpSimulator()
    with running(smtp):
        providers = {app: smtp.section | {"app": app, "footer": "1 Example Street"} for app in APPS}
        settings = {"public_url": PUBLIC_URL, "providers": providers}
        server = Server(tmp_path_factory.mktemp("mail"), new_database(), settings).start()
        yield server, smtp, itertools.count()
        server.kill()


@pytest.fixture
def smtp(post_office):
    simulator = post_office[1]
    simulator.received.clear()
    simulator.clear_scripts()
    return simulator


@pytest.fixture
def api(post_office):
    server, _, numbers = post_office
    return Api(server.url, app=APPS[next(numbers)])


def join(api, user, email="ada@example.com", topic="news"):
    api.load([{"id": user, "email": email}], topic=topic)


def mail(api, **to):
    return api.outcomes(api.deliver(channels=["email"], body="Text", **(to or {"topics": ["news"]}))["id"])


def link(letter):
    return letter.message["List-Unsubscribe"].strip("<>")


def visit(api, method, url):
    form = {"List-Unsubscribe": "One-Click"} if method == "POST" else None
    return httpx.request(method, url.replace(PUBLIC_URL, api.url), data=form, trust_env=False, verify=False)


SENT, LEFT, LISTED = (
    ("dispatched", None),
    ("suppressed", "unsubscribed"),
    ("suppressed", "address_suppressed"),
)


def test_mail_to_a_topic_needs_a_public_url(launch):
    server = launch(public_url=None)
    send = {"to": {"users": ["ada"], "topics": ["news"]}, "title": "Hello", "channels": ["email"]}
    refused(server.http.post("/v1/notifications", json=send), 422, "TIDINGS_PUBLIC_URL")
    assert holds_nothing(server)
    server.send(users=["ada"], channels=["email"])


def test_opening_the_link_changes_nothing_and_posting_to_it_unsubscribes(api, smtp):
    join(api, "ada")
    join(api, "ada", topic="offers")
    api.put("/v1/topics/news", {"name": "<News>"})
    mail(api)
    (letter,) = smtp.received
    assert letter.message["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    assert link(letter).startswith(f"{PUBLIC_URL}/unsubscribe/")
    assert link(letter) in letter.text and "1 Example Street" in letter.text

    page = visit(api, "GET", link(letter) + "?utm_source=mail")
    assert "&lt;News&gt;" in page.text and '<form method="post">' in page.text
    assert mail(api) == {"ada": SENT}

    assert [visit(api, "POST", link(letter)).status_code for _ in range(2)] == [200, 200]
    assert [edge["topic"] for edge in api.items("/v1/users/ada/subscriptions")] == ["offers"]
    assert SENT not in mail(api).values()
    assert mail(api, topics=["offers"]) == mail(api, users=["ada"]) == {"ada": SENT}
    assert "List-Unsubscribe" not in smtp.received[-1].message

    api.put("/v1/topics/news/subscribers/ada")
    assert mail(api) == {"ada": SENT}


def test_an_altered_link_unsubscribes_nobody(api, smtp):
    join(api, "ada")
    mail(api)
    start, _, token = link(smtp.received[0]).rpartition("/")
    altered = [
        token[:i] + ("B" if token[i] == "A" else "A") + token[i + 1 :] for i in (0, 25, len(token) - 1)
    ]
    for wrong in (*altered, token[:-1], token + "A", "é"):
        for method in ("GET", "POST"):
            assert visit(api, method, f"{start}/{wrong}").status_code == 404
    assert mail(api) == {"ada": SENT}


def test_an_address_gets_a_mail_once_and_leaves_for_all_who_hold_it(api, smtp):
    join(api, "ada")
    join(api, "ada-too", "ADA@example.com")
    assert sorted(mail(api).values()) == [SENT, ("suppressed", "duplicate_address")]
    visit(api, "POST", link(smtp.received[0]))
    mail(api)
    assert len(smtp.received) == 1


@pytest.mark.parametrize("way", ["link", "link after erasure", "api"])
def test_an_opt_out_outlives_erasure_and_new_ids(api, smtp, way):
    join(api, "ada")
    mail(api)
    if way == "link":
        visit(api, "POST", link(smtp.received[0]))
    elif way == "api":
        api.delete("/v1/topics/news/subscribers/ada")
    api.delete("/v1/users/ada")
    join(api, "ada", "next-owner@example.com")
    if way == "link after erasure":
        visit(api, "POST", link(smtp.received[0]))
    join(api, "new-id", "Ada@Example.com")
    assert mail(api) == {"ada": SENT, "new-id": LEFT}


def test_a_hard_bounce_outlives_erasure_and_new_ids(api, smtp):
    join(api, "ada")
    smtp.gone("ada@example.com")
    mail(api)
    smtp.clear_scripts()
    api.delete("/v1/users/ada")
    join(api, "new-id")
    assert mail(api) == mail(api, users=["new-id"]) == {"new-id": ("suppressed", "hard_bounce")}
    assert smtp.received == []


def test_old_opt_outs_stop_topic_mail_and_old_bounces_stop_all(api, smtp):
    api.upload("email\nada@example.com\n", **{"as": "unsubscribed"})
    api.upload("email\nbob@example.com\n", **{"as": "suppressed"})
    assert holds_nothing(api)
    join(api, "ada")
    join(api, "bob", "bob@example.com")
    assert mail(api) == {"ada": LEFT, "bob": LISTED}
    assert mail(api, users=["ada", "bob"]) == {"ada": SENT, "bob": LISTED}


def test_bare_addresses_get_it_once_and_change_no_user(api, smtp):
    addresses = [{"email": "ada@example.com"}, {"email": "ada@example.com"}, {"phone": "+1 415 555 0123"}]
    sent = api.deliver(to={"addresses": addresses})["id"]
    assert api.outcomes(sent, status="dispatched") == {"ada@example.com": SENT}
    assert api.outcomes(sent, channel="sms")["+14155550123"][0] == "suppressed"
    assert ([letter.recipient for letter in smtp.received], api.items("/v1/users")) == (
        ["ada@example.com"],
        [],
    )
