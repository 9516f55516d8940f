"""No query about tokens, accounts or erasure reads a whole table, though each is large."""

import test_query_reach
from test_query_reach import MOST_ROWS, NUMBERS, Metered

from harness import eventually
from tidings.actions import identity
from tidings.simulator import SmtpSimulator
from tidings.storage import transaction

FILLING = {
    "users": test_query_reach.FILLING["users"],
    "topics": "n, 1, 't' || n, 0, 0, '{}'",
    "tokens": "n, n, 'key', NULL, 0, 9000000000000",
    "accounts": "n, 1, 'x' || n, 'hash', 1",
    "codes": "'x' || n, n, 'invite', NULL, 9000000000000",
    "awaited_blocks": "1, 'y' || n, n",
}


def test_no_statement_goes_through_a_whole_table(embed, simulate, monkeypatch):
    smtp = simulate(SmtpSimulator())
    api = embed(accounts={"registration": True}, providers={"mail": smtp.section})
    for table, columns in FILLING.items():
        if api.database_url:
            api.write(transaction.Tx.run, f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
        api.write(transaction.Tx.run, f"INSERT INTO {table} SELECT {columns} FROM {NUMBERS}")
    costs, plain = {}, transaction.Tx.__init__
    monkeypatch.setattr(
        transaction.Tx, "__init__", lambda tx, c, *rest, **how: plain(tx, Metered(c, costs), *rest, **how)
    )

    login = {"email": "ada@example.com", "password": "long enough"}
    api.post("/v1/accounts/register", login)
    code = smtp.wait(1)[0].text.partition("/verify/")[2].split()[0]
    api.post("/v1/accounts/verify", {"code": code, "password": login["password"]})
    api.post("/v1/accounts/forgot", {"email": login["email"]})
    code = smtp.wait(2)[1].text.partition("/reset/")[2].split()[0]
    token = api.post("/v1/accounts/reset", {"code": code, "password": "even longer"})["token"]
    api.put("/v1/topics/news", {"public": True})

    def as_ada(method, path):
        response = api.http.request(method, f"/v1/me{path}", headers={"Authorization": f"Bearer {token}"})
        assert response.is_success, response.text

    for path in ("/subscriptions/news", "/blocks/later", "/blocks/never"):
        as_ada("PUT", path)
    api.deliver(topics=["news"], actor="later")
    for path in ("", "/topics", "/topics/news/notifications", "/blocks", "/sessions", "/export"):
        as_ada("GET", path)
    api.pass_time(2 * 86_400)
    api.post("/v1/users/later/tokens", {"expires_in": 0.001})
    api.pass_time(1)
    api.run(identity.purge_expired(api.core))
    as_ada("DELETE", "")
    eventually(lambda: not api.count("erasures"))

    assert len(costs) > 60
    assert {sql: rows for sql, rows in costs.items() if rows > MOST_ROWS} == {}
