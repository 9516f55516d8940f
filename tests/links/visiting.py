"""Visits to short links. None follows its redirect."""

DESKTOP = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
PHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1"
)
TARGET = "https://shop.example/sale"


def visit(api, alias, method="GET", agent=DESKTOP, **headers):
    request = api.http.build_request(method, f"/{alias}", headers={"User-Agent": agent} | headers)
    del request.headers["Authorization"]
    return api.http.send(request)


def leads_to(api, alias):
    """The target, or else the status."""
    response = visit(api, alias)
    return response.headers["location"] if response.status_code == 302 else response.status_code


def shorten(api, url=TARGET, **fields):
    return api.post("/v1/links", {"url": url} | fields)["alias"]


def refusal(response):
    return response.status_code, response.json()["detail"]
