"""Tokens, sessions and invites."""

import http.client
import json
from urllib.parse import urlsplit

from visitors import Visitor, as_user, attempt, problem

from harness import PUBLIC_URL
from tidings.actions import identity
from tidings.audience import tokens
from tidings.server import ALL_ROUTES


def test_a_token_opens_its_own_users_inbox_and_no_other(api):
    mine, theirs = api.send(users=["a/da"]), api.send(users=["bob"])
    ada = as_user(api, "a/da")
    assert [item["id"] for item in ada.items("/v1/me/inbox")] == [mine]
    problem(ada.http.post(f"/v1/me/inbox/{theirs}/read"), 404)
    ada.post(f"/v1/me/inbox/{mine}/read")
    assert [api.inbox(user)[0]["read"] for user in ("a/da", "bob")] == [True, False]
    problem(ada.http.get("/v1/users/a%2Fda/inbox"), 403, "/v1/me")
    problem(api.http.get("/v1/me/inbox"), 403, "user token")


def test_every_route_of_a_user_is_mirrored_but_those_for_keys_only():
    every = {(route.method, route.path) for route in ALL_ROUTES}
    unmirrored = {
        path.split("/")[4]
        for method, path in every
        if path.startswith("/v1/users/{user}") and (method, path.replace("/users/{user}", "/me")) not in every
    }
    assert unmirrored == {"tokens", "invites", "followers", "deliveries"}


def test_an_expired_altered_or_foreign_token_is_401(embed):
    server, other = embed(), embed()
    server.post("/v1/apps", {"name": "second"})
    ada, lasting = as_user(server, "ada", expires_in=60), as_user(server, "ada")
    other.put("/v1/users/ada")
    assert ada.is_in() and not Visitor(other, ada.token).is_in()
    assert not Visitor(server, ada.token, {"Tidings-App": "second"}).is_in()
    altered = [
        ada.token[:index] + "AB"[letter == "A"] + ada.token[index + 1 :]
        for index, letter in enumerate(ada.token)
    ]
    for text in (*altered, ada.token[:-1], ada.token + "A", ada.token[4:], "tut_"):
        assert not Visitor(server, text).is_in()
    assert (
        Visitor(server).http.get("/v1/me", headers={"Authorization": "Bearer tut_é".encode()}).status_code
        == 401
    )

    server.pass_time(61)
    problem(ada.http.get("/v1/me"), 401, "expired")
    server.run(identity.purge_expired(server.core))
    assert lasting.is_in() and server.count("tokens") == 1
    for seconds in (0, -1, 10**9, "soon"):
        problem(server.http.post("/v1/users/ada/tokens", json={"expires_in": seconds}), 422, "expires_in")


def test_logging_out_ends_one_token_and_tells_of_it(embed):
    server, told = embed(), []
    server.core.pubsub.listen(tokens.ENDED, told.extend)
    phone, laptop, bob = as_user(server, "ada"), as_user(server, "ada"), as_user(server, "bob")
    (own,) = [session["id"] for session in phone.items("/v1/me/sessions", limit=1) if session["current"]]
    problem(bob.http.delete(f"/v1/me/sessions/{own}"), 404)
    phone.post("/v1/me/logout")
    assert (phone.is_in(), laptop.is_in(), told) == (False, True, [(1, int(own))])
    server.delete("/v1/users/ada/sessions")
    assert (laptop.is_in(), bob.is_in(), told[1:]) == (False, True, [(1, 0)])


def test_a_token_never_reaches_the_next_owner_of_an_erased_id(api):
    old = as_user(api, "ada")
    assert old.is_in()
    api.delete("/v1/users/ada")
    new = as_user(api, "ada")
    assert (old.is_in(), new.is_in()) == (False, True)


def test_a_request_whose_body_outlasts_an_erasure_changes_nothing(api):
    body, token = json.dumps({"name": "Late"}).encode(), as_user(api, "ada").token
    connection = http.client.HTTPConnection(urlsplit(api.url).netloc)
    connection.request(
        "PUT", "/v1/me", body[:3], {"Authorization": f"Bearer {token}", "Content-Length": len(body)}
    )
    api.delete("/v1/users/ada")
    api.put("/v1/users/ada", {"name": "Next"})
    connection.send(body[3:])
    assert connection.getresponse().status == 401
    connection.close()
    assert api.get("/v1/users/ada")["name"] == "Next"


def test_an_invite_signs_one_device_in_until_it_is_ended(embed):
    server = embed()
    invite, unused = (server.post("/v1/users/gran/invites") for _ in range(2))
    assert invite["url"] == f"{PUBLIC_URL}/app#invite={invite['code']}"
    assert server.count("codes", f"digest = '{invite['code']}'") == 0
    made = attempt(server, "redeem", code=invite["code"], name="Kitchen tablet").json()
    problem(attempt(server, "redeem", code=invite["code"]), 404, "code")

    server.pass_time(20 * 365 * 86_400)
    problem(attempt(server, "redeem", code=unused["code"]), 404, "code")
    server.run(identity.purge_expired(server.core))
    tablet = Visitor(server, made["token"])
    (session,) = server.items("/v1/users/gran/sessions")
    assert (tablet.me["id"], server.count("codes")) == ("gran", 0)
    assert (session["id"], session["kind"], session["name"]) == (made["id"], "invite", "Kitchen tablet")
    assert session["expires_at"] is made["expires_at"] is None
    server.delete(f"/v1/users/gran/sessions/{made['id']}")
    assert not tablet.is_in()


def test_ending_all_sessions_withdraws_invites(api):
    code = api.post("/v1/users/ada/invites")["code"]
    api.delete("/v1/users/ada/sessions")
    problem(attempt(api, "redeem", code=code), 404)
