"""Checks a chat URL at registration, and says what a device keeps of it. Light: the API imports it."""

import re
from collections.abc import Callable
from urllib.parse import SplitResult, parse_qsl, urlencode, urlsplit

_HOSTS = {
    "slack": re.compile(r"hooks\.slack(-gov)?\.com"),
    "discord": re.compile(r"((ptb|canary)\.)?discord(app)?\.com"),
    "telegram": re.compile(r"api\.telegram\.org"),
    "teams": re.compile(r".+\.(logic\.azure|api\.powerplatform)\.(com|us)"),
    "ntfy": re.compile(r"ntfy\.sh"),
}
SERVICES = tuple(_HOSTS)
_RETIRED_CONNECTOR = re.compile(r"(.+\.webhook|outlook)\.office(365)?\.(com|us)")
_TOKEN = re.compile(r"[!-~]{1,1024}")


def register(url: str, service: str | None, token: str | None) -> tuple[str, str]:
    """Returns the device's address and secret. `url` comes from `inputs.web_url`.

    Registering the address again gives the same address. A ValueError names the field, and quotes nothing.
    """
    parts = urlsplit(url)._replace(fragment="")
    service = _service_of(parts, service)
    if token is not None and service != "ntfy":
        raise ValueError("`token` is only for ntfy: the other services carry theirs in the URL")
    if token is not None and not _TOKEN.fullmatch(token):
        raise ValueError("`token` must be 1 to 1,024 ASCII characters, with no spaces")
    tidy = _TIDIERS.get(service)
    return (tidy(parts) if tidy else parts).geturl(), f"{service} {token}" if token else service


def read_secret(secret: str | None) -> tuple[str, str]:
    """The service and the token, which may be empty, that `register` put in a secret."""
    service, _, token = (secret or "").partition(" ")
    return service, token


def shown(address: str, secret: str | None) -> str:
    """Without a Telegram bot's token, which opens all of that bot's chats and not only this one."""
    is_telegram = read_secret(secret)[0] == "telegram"
    return re.sub(r"(?i)(/bot[0-9]+)(?::|%3A)[\w-]+", r"\1:***", address) if is_telegram else address


def _service_of(url: SplitResult, named: str | None) -> str:
    if named is not None and named not in SERVICES:
        raise ValueError(f"`service` must be one of {', '.join(SERVICES)}")
    host = (url.hostname or "").rstrip(".")
    if _RETIRED_CONNECTOR.fullmatch(host):
        raise ValueError("`url` is a Teams connector, which Microsoft has retired. Use a Workflows URL")
    known = next((service for service, hosts in _HOSTS.items() if hosts.fullmatch(host)), None)
    if known is None:
        if named is None:
            raise ValueError(
                f"`url` is not a known chat URL. For another host, set `service`: {', '.join(SERVICES)}"
            )
        return named
    if named not in (None, known):
        raise ValueError(f"`service` must be {known} for this host, or be left out")
    if url.scheme != "https":
        raise ValueError("`url` must begin with https:// for this service")
    if known == "slack" and not re.fullmatch(r"/services(/[\w-]+){3}/?", url.path):
        # Workflow Builder's URLs are on this host too, and take variables of their owner's choosing.
        raise ValueError("`url` must be a Slack incoming webhook, with a path like /services/T…/B…/…")
    if known == "teams" and "/workflows/" not in url.path:
        raise ValueError("`url` must be the whole link that the Teams workflow shows")
    return known


def _discord(url: SplitResult) -> SplitResult:
    if not re.search(r"/webhooks/[0-9]+/[\w-]+/?\Z", url.path):
        raise ValueError("`url` must be a Discord webhook, with a path like /api/webhooks/ID/TOKEN")
    # Without `wait`, Discord answers with success even for a message that it did not save.
    query = dict(parse_qsl(url.query)) | {"wait": "true"}
    return url._replace(path=url.path.rstrip("/"), query=urlencode(sorted(query.items())))


def _telegram(url: SplitResult) -> SplitResult:
    bot = re.fullmatch(r"(.*/bot[0-9]+(?::|%3A)[\w-]+)(/sendMessage)?/?", url.path, re.IGNORECASE)
    if bot is None:
        raise ValueError("`url` must have a path like /botTOKEN/sendMessage for Telegram")
    given = dict(parse_qsl(url.query))
    if not re.fullmatch(r"-?[0-9]{1,19}|@\w{4,32}", given.get("chat_id", ""), re.ASCII):
        raise ValueError("`url` must end in ?chat_id= and the number or @name of a Telegram chat")
    if not re.fullmatch(r"[0-9]{1,10}", given.get("message_thread_id", "0")):
        raise ValueError("`url` has a message_thread_id that is not a number")
    query = sorted(pair for pair in given.items() if pair[0] in ("chat_id", "message_thread_id"))
    return url._replace(path=f"{bot[1]}/sendMessage", query=urlencode(query))


def _ntfy(url: SplitResult) -> SplitResult:
    if not re.search(r"/[\w-]{1,64}/?\Z", url.path):
        raise ValueError("`url` must end in an ntfy topic: up to 64 letters, digits, `-` and `_`")
    return url._replace(path=url.path.rstrip("/"))


_TIDIERS: dict[str, Callable[[SplitResult], SplitResult]] = {
    "discord": _discord,
    "telegram": _telegram,
    "ntfy": _ntfy,
}
