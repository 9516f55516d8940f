"""The one page, and what makes it a web app. None of it depends on who is signed in."""

from html import escape

from msgspec.json import encode

from tidings.api.call import Call
from tidings.api.routes.accounts import SHORTEST_PASSWORD
from tidings.api.routing import Access, Content, Routes
from tidings.apps import policies
from tidings.apps import store as apps
from tidings.deliveries.status import Channel
from tidings.inputs import Input
from tidings.web import assets
from tidings.web.app.site import ZONE, home
from tidings.web.markup import icon
from tidings.web.page import HTML, strict_headers

routes = Routes("Pages", ZONE)

_PAPER, _DARK_PAPER = "#f7f5f0", "#13161e"
_SECTIONS = {
    "inbox": "inbox",
    "topics": "topic",
    "watches": "tag",
    "preferences": "sliders",
    "devices": "push",
    "account": "user",
}
# A push's image is the sender's.
_WORKER_HEADERS = strict_headers("script-src 'self'; connect-src 'self'; img-src 'self' https:")


class ManifestQuery(Input):
    """With `here`, the installed app starts at the address that it was installed from."""

    here: bool = False


@routes.add("GET /app", access=Access.OPEN)
@routes.add("GET /app/", access=Access.OPEN)
async def to_default_app(call: Call) -> Content:
    """A browser keeps the fragment, and the page sends another app's invite on."""
    return await to_app(call, "default")


@routes.add("GET /app/{app}", access=Access.OPEN)
async def to_app(call: Call, app: str) -> Content:
    """Only the address with a slash is within the service worker's scope."""
    return Content(HTML, b"", 302, ((b"location", home(app).encode()),))


@routes.add("GET /app/{app}/", access=Access.OPEN)
async def show_app(call: Call, app: str) -> Content:
    """The recipient's app."""
    found = await call.core.database.glance(apps.find_app, app)
    number = found.id if found else 0
    policy = await call.core.database.glance(policies.of, call.core.settings.accounts, number)
    offers = {
        "app": app,
        "registration": policy.registration,
        "addressChanges": policy.address_changes,
        "reset": call.services.identity.mail.obstacle(number, Channel.email) is None,
        "shortestPassword": SHORTEST_PASSWORD,
    }
    name = escape(_name(call, app))
    links = "".join(
        f'<a href="#{section}">{icon(symbol)}<span>{section.title()}</span></a>'
        for section, symbol in _SECTIONS.items()
    )
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1,viewport-fit=cover">
<meta name="robots" content="noindex">
<meta name="theme-color" content="{_DARK_PAPER}" media="(prefers-color-scheme: dark)">
<meta name="theme-color" content="{_PAPER}">
<title>{name}</title>
<link rel="icon" href="{assets.url("logo.svg")}">
<link rel="apple-touch-icon" href="{assets.url("app-192.png")}">
<link rel="manifest" href="{home(app)}manifest.json">
<link rel="stylesheet" href="{assets.url("tidings.css")}">
<link rel="stylesheet" href="{assets.url("app.css")}">
<script type="module" src="{assets.url("app.js")}"></script>
<body class="recipient" data-offers="{escape(encode(offers).decode())}">
<header>
<p class="brand"><img src="{assets.url("logo.svg")}" alt="" width="26" height="26"><bdi>{name}</bdi></p>
<nav aria-label="Sections" hidden>{links}</nav>
</header>
<main class="stack">
<div id="view" class="stack" aria-busy="true"><noscript>This page needs JavaScript.</noscript></div>
</main>
<p class="toast" role="status"></p>
</html>"""
    return Content(HTML, page.encode())


@routes.add("GET /app/{app}/manifest.json", access=Access.OPEN)
async def show_manifest(call: Call, app: str, query: ManifestQuery) -> Content:
    """What a phone needs to install the app."""
    icons = [
        {"src": f"/static/app-{size}.png", "sizes": f"{size}x{size}", "type": "image/png", "purpose": purpose}
        for size in (192, 512)
        for purpose in ("any", "maskable")
    ]
    manifest = {
        "id": home(app),
        "name": _name(call, app),
        "scope": home(app),
        "display": "standalone",
        "background_color": _PAPER,
        "theme_color": _PAPER,
        "icons": icons,
    }
    start = {} if query.here else {"start_url": home(app)}
    return Content("application/manifest+json", encode(manifest | start))


@routes.add("GET /app/{app}/worker.js", access=Access.OPEN)
async def show_worker(call: Call, app: str) -> Content:
    """A service worker's scope is the folder that it is served from."""
    return Content("text/javascript", b'import "/static/app-worker.js";\n', headers=_WORKER_HEADERS)


def _name(call: Call, app: str) -> str:
    return (call.core.settings.accounts.name or "Tidings") if app == "default" else app
