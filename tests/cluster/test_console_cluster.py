from nodes import together

from embedded import names, with_hooks
from harness import eventually
from operators import Operator, text_of


def test_a_session_a_form_and_the_charts_hold_on_any_node(cluster, hooks):
    first, second, _ = together(*map(cluster.node, ("api", "api", "worker")))
    with_hooks(first, hooks, names(3))
    operator = Operator(first)
    second.http.cookies = first.http.cookies
    fields = {"_token": operator.token(), "users": "\n".join(names(3)), "title": "Hello"}
    assert (
        len({each.http.post("/console/compose", data=fields).headers["location"] for each in (first, second)})
        == 1
    )

    def overview():
        return text_of(second.http.get("/console"))

    eventually(lambda: "6 to providers and inboxes" in overview() and "webhook ok" in overview())
    second.http.post("/console/sign-out")
    assert first.http.get("/console").status_code == 303
