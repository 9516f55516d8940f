"""One product on an embedded server that crawls nothing, so that a test says what is seen of it."""

from decimal import Decimal

from tidings import clock
from tidings.prices import observations
from tidings.prices.observations import Observation

NO_CRAWLING = {"role": ["api", "redirect", "worker"], "network": {"public": False}}
URL = "https://shop.example/kettle"
DAY = 86_400


class Watched:
    def __init__(self, server, url=URL):
        self.server, self.url = server, url

    @property
    def product(self):
        return self.server.get("/v1/products", url=self.url)["items"][0]

    @property
    def history(self):
        return [row["price"] for row in self.server.items(f"/v1/products/{self.product['id']}/history")]

    def watch(self, user="ada", **rule):
        return self.server.post(f"/v1/users/{user}/watches", {"url": self.url, **rule})

    def watch_of(self, user="ada"):
        return next(w for w in self.server.items(f"/v1/users/{user}/watches") if w["url"] == self.url)

    def feed(self, *prices, **fields):
        items = [{"url": self.url, "price": str(price), "currency": "EUR"} | fields for price in prices]
        fed = self.server.post("/v1/prices", {"items": items})
        assert fed["errors"] == []
        self.settle()
        return fed

    def see(self, price=None, state="ok", **fields):
        """As the crawler would record it. True if it is to be fetched again."""
        amount = None if price is None else Decimal(str(price))
        fields = {"currency": "EUR", "source": "JSON-LD", "place": "here"} | fields
        seen = Observation(int(self.product["id"]), clock.now(), state, amount, **fields)
        again = self.server.write(observations.record, self.server.core, [seen])
        self.settle()
        return bool(again)

    def settle(self):
        self.server.run(self.server.services.prices.checker.work())

    def wait(self, seconds):
        self.server.pass_time(seconds)
        self.settle()

    def items(self, user, category):
        inbox = reversed(self.server.inbox(user))
        return [i for i in inbox if i["category"] == category and i["data"]["product"] == self.product["id"]]

    def alerts(self, user="ada"):
        """The prices that the user was alerted to, oldest first."""
        return [item["data"]["price"] for item in self.items(user, "price_drop")]

    def notices(self, user="ada"):
        return [item["data"]["obstacle"] for item in self.items(user, "price_watch")]
