"""The console, as a browser without scripts would use it."""

from selectolax.lexbor import LexborHTMLParser

from harness import KEY


def parsed(response):
    return LexborHTMLParser(response.text)


def text_of(response, selector="main"):
    return " ".join(" ".join(node.text() for node in parsed(response).css(selector)).split())


class Operator:
    """Signs in with an API client's key and app, and keeps the cookies in that client."""

    def __init__(self, api):
        self.http = api.http
        assert self.http.post("/console/sign-in", data={"key": getattr(api, "key", KEY)}).status_code == 303
        if getattr(api, "app", None):
            assert self.submit("/console/switch", app=api.app).status_code == 303

    def get(self, path, **query):
        response = self.http.get(path, params=query or None, follow_redirects=True)
        assert response.status_code == 200, text_of(response)
        return response

    def token(self):
        return parsed(self.get("/console/compose")).css_first("[name=_token]").attributes["value"]

    def submit(self, path, /, **fields):
        return self.http.post(path, data={"_token": self.token(), "_form": path} | fields)
