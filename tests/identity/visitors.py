"""Calls to a server as a user, or as nobody."""

import re

import httpx

from harness import Api, segment

PASSWORD = "correct horse battery"


class Visitor(Api):
    """It shares the connections of `server`, so it suits one in the test's process too."""

    def __init__(self, server, token=None, headers=None):
        def forward(request):
            response = server.http.send(request)
            return httpx.Response(response.status_code, headers=response.headers, content=response.content)

        self.token = token
        self.http = httpx.Client(
            base_url=server.http.base_url,
            headers=({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {}),
            transport=httpx.MockTransport(forward),
            trust_env=False,
        )

    def is_in(self):
        status = self.http.get("/v1/me").status_code
        assert status in (200, 401)
        return status == 200

    @property
    def me(self):
        return self.get("/v1/me")


def as_user(server, user, **fields):
    return Visitor(server, server.post(f"/v1/users/{segment(user)}/tokens", fields)["token"])


def attempt(server, action, **body):
    return Visitor(server).http.post(f"/v1/accounts/{action}", json=body)


def enter(server, action, email, password=PASSWORD):
    reply = Visitor(server).post(f"/v1/accounts/{action}", {"email": email, "password": password})
    return Visitor(server, reply["token"])


def link_in(message):
    return re.search(r"https://\S+", message.text)[0]


def code_in(message):
    return link_in(message).rpartition("/")[2]


def verified(server, smtp, email):
    count = len(smtp.wait(0))
    user = enter(server, "register", email)
    code = code_in(smtp.wait(count + 1)[-1])
    assert attempt(server, "verify", code=code, password=PASSWORD).status_code == 204
    return user


def problem(response, status, *named):
    assert response.status_code == status, response.text
    assert all(name in response.json()["detail"] for name in named), response.text
    return response.json()
