"""The first page: how sending is going, or for a new install the next step."""

from operator import attrgetter

from tidings import clock
from tidings.actions import charting, steering
from tidings.api.routes import notifications, providers, users
from tidings.api.routing import Content
from tidings.deliveries import activity
from tidings.web import cookies
from tidings.web.console import charts
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit
from tidings.web.markup import Markup

routes = Pages()

# The width of a slot, by the name of the whole stretch.
_SPANS = dict(zip(("15 minutes", "3 hours", "24 hours", "7 days"), activity.SLOTS, strict=True))


@routes.page("/console")
async def overview(visit: Visit) -> Content:
    call = visit.call
    latest = await visit.api(notifications.list_notifications, query={"limit": 6})
    carriers = await visit.api(providers.list_providers, query={"limit": 100})
    if not latest.items:
        here = f"{'https' if cookies.is_https(call) else 'http'}://{call.header(b'host')}"
        return visit.show(
            "welcome.html",
            has_users=bool((await visit.api(users.list_users, query={"limit": 1})).items),
            has_provider=any(owner == call.app for owner, _ in call.services.fleet.providers),
            base_url=call.core.settings.public_url or here,
        )
    span = visit.query.get("span") if visit.query.get("span") in _SPANS else next(iter(_SPANS))
    history = await call.core.database.read(charting.history, call.app, _SPANS[span])
    return visit.show(
        "overview.html",
        spans=list(_SPANS),
        span=span,
        slot=_SPANS[span] / clock.SECOND,
        whole=history.whole,
        charts=_charts(history),
        latest=latest.items,
        providers=carriers.items,
        brakes=steering.brakes(call.core, call.app),
    )


def _charts(history: charting.History) -> dict[str, Markup]:
    def series(**labels: str) -> dict[str, list[float | None]]:
        return {label: [*map(attrgetter(field), history.slots)] for field, label in labels.items()}

    times = history.times
    failures = series(temporary_failures="Temporary", permanent_failures="Permanent")
    return {
        "throughput": charts.over_time(
            "Throughput",
            times,
            series(dispatched="Dispatched", inbox_items="Inbox items", accepted="Notifications accepted"),
            tones=("busy", "good", "plain"),
        ),
        "latency": charts.over_time(
            "Latency",
            times,
            series(p95="95th percentile", median="Median"),
            unit=charts.duration,
            tones=("warn", "busy"),
        ),
        "backlog": charts.over_time("Backlog", times, series(backlog="Waiting"), kind="steps"),
        "failures": charts.over_time("Failures", times, failures, kind="bars", tones=("warn", "bad")),
    }
