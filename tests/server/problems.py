"""What the tests of refusals share."""


def refused(response, status, *named):
    """Asserts a problem document with this status, whose detail holds each of `named`."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (problem["status"], problem["type"]) == (status, f"urn:tidings:{problem['code']}")
    assert all(name in problem["detail"] for name in named), problem["detail"]
    return problem


def ids(api, path):
    return [item["id"] for item in api.items(path)]


def holds_nothing(api):
    return ids(api, "/v1/users") == ids(api, "/v1/topics") == ids(api, "/v1/notifications") == []
