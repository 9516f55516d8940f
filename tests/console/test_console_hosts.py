from operators import Operator, parsed, text_of
from tidings.web.console import products


def test_a_large_host_is_counted_in_full_only_when_asked(embed, monkeypatch):
    monkeypatch.setattr(products, "_COUNTED_AT_A_HOST", 3)
    server = embed(network={"allow": ["127.0.0.0/8"], "public": False})
    server.post("/v1/products", {"urls": [f"http://127.0.0.1:1/{number}" for number in range(5)]})
    operator = Operator(server)
    page = operator.get("/console/products/hosts")
    assert text_of(page, "td:nth-child(3)") == "3+"
    everything = operator.get(parsed(page).css_first("main p a").attributes["href"])
    assert text_of(everything, "td:nth-child(3)") == "5"
