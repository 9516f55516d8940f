"""Short links and their clicks."""

from datetime import UTC, date, datetime, time, timedelta

from tidings import clock
from tidings.actions.link_views import LinkStats
from tidings.api.routes import links
from tidings.api.routing import Content, Takeover
from tidings.web.console import charts, entries
from tidings.web.console.drawing import segment
from tidings.web.console.forms import Fields
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit
from tidings.web.markup import Markup

routes = Pages()

_PERIODS = {"7": "Week", "30": "Month", "90": "Quarter", "365": "Year"}


@routes.page("/console/links")
async def link_list(visit: Visit) -> Content:
    page = await entries.filtered(visit, links.list_links, "search")
    return visit.show("links.html", page=page)


@routes.form("/console/links", page=link_list)
async def create(visit: Visit) -> Content:
    link = await visit.api(
        links.create_link, body=visit.form.filled("url", "alias", "title", "expires_in_days")
    )
    return visit.done("The link was created.", to=_page_of(link.alias))


@routes.page("/console/links.csv")
async def export(visit: Visit) -> Takeover:
    return await visit.api(links.export_links)


@routes.page("/console/links/{alias}")
async def link_page(visit: Visit, alias: str) -> Content:
    link = await visit.api(links.get_link, alias=alias)
    days = _days(visit.query)
    stats = await visit.api(links.get_link_stats, alias=alias, query={"since": days[0]})
    return visit.show(
        "link.html",
        link=link,
        stats=stats,
        chart=_chart(stats, days),
        periods=_PERIODS,
        period=str(len(days)),
        expiry=f"{link.expires_at:%Y-%m-%dT%H:%M}" if link.expires_at else "",
    )


@routes.form("/console/links/{alias}", page=link_page)
async def change(visit: Visit, alias: str) -> Content:
    form = visit.form
    body = {"url": form.get("url"), "title": form.get("title") or None}
    # The field has no seconds, so an expiry that was not touched is not sent.
    if (expiry := form.get("expires_at")) != form.get("first_expiry"):
        body["expires_at"] = f"{expiry}:00Z" if expiry else None
    await visit.api(links.change_link, alias=alias, body=body)
    return visit.done("The link was saved.", to=_page_of(alias))


@routes.form("/console/links/{alias}/delete", page=link_page)
async def delete(visit: Visit, alias: str) -> Content:
    await visit.api(links.delete_link, alias=alias)
    return visit.done("The link was deleted.", to="/console/links")


@routes.page("/console/links/{alias}/qr")
async def qr_code(visit: Visit, alias: str) -> Content:
    return await visit.api(links.get_link_qr, alias=alias, query=visit.query.filled("format", "scale"))


@routes.page("/console/links/{alias}/clicks.csv")
async def export_clicks(visit: Visit, alias: str) -> Content:
    return await visit.api(links.export_link_stats, alias=alias)


def _page_of(alias: str) -> str:
    return f"/console/links/{segment(alias)}"


def _days(query: Fields) -> list[date]:
    count = int(query.get("days")) if query.get("days") in _PERIODS else 30
    today = clock.to_datetime(clock.now()).date()
    return [today - timedelta(days=back) for back in reversed(range(count))]


def _chart(stats: LinkStats, days: list[date]) -> Markup:
    people = {each.day: each.clicks for each in stats.days}
    bots = {each.day: each.bot_clicks for each in stats.days}
    return charts.over_time(
        "Clicks a day",
        # At noon, which is the same date for nearly every reader.
        [datetime.combine(day, time(12), UTC) for day in days],
        {name: [clicks.get(day, 0) for day in days] for name, clicks in (("People", people), ("Bots", bots))},
        kind="bars",
        tones=("busy", "plain"),
    )
