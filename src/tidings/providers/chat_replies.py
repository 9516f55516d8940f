"""What each chat service's replies mean. A reason never quotes one: the user's server may say anything.

The credentials are in the user's own URL, so no refusal is put down to our settings.
"""

from typing import Any, Literal

import msgspec

from tidings.net.http import Reply
from tidings.providers import http_outcomes, json_replies
from tidings.providers.contract import ACCEPTED, Outcome, Verdict

Refusal = tuple[Verdict, str]

_MAX_WAIT = 86_400

_SLACK = {
    "no_service": (Verdict.GONE, "the webhook was removed"),
    "no_service_id": (Verdict.GONE, "the webhook does not exist"),
    "no_active_hooks": (Verdict.GONE, "the webhook was disabled"),
    "invalid_token": (Verdict.GONE, "the webhook was revoked"),
    "no_team": (Verdict.GONE, "the workspace does not exist"),
    "team_disabled": (Verdict.GONE, "the workspace was closed"),
    "channel_is_archived": (Verdict.GONE, "the channel was archived"),
    "channel_not_found": (Verdict.GONE, "the channel does not exist"),
    "user_not_found": (Verdict.REJECTED, "the user was not found"),
    "action_prohibited": (Verdict.REJECTED, "an admin has restricted posting"),
    "posting_to_general_channel_denied": (
        Verdict.REJECTED,
        "the webhook's owner may not post in this channel",
    ),
}
_DISCORD = {
    10015: (Verdict.GONE, "the webhook was deleted"),
    50027: (Verdict.GONE, "the webhook's token is not valid"),
    10003: (Verdict.REJECTED, "the thread was not found"),
    220001: (Verdict.REJECTED, "a forum channel needs a thread_id in the URL"),
}
# Telegram has no codes. Other words than these have come and gone for good chats, so they prove nothing.
_TELEGRAM = {
    "bot was blocked by the user": (Verdict.GONE, "the user blocked the bot"),
    "user is deactivated": (Verdict.GONE, "the account was deleted"),
    "bot was kicked": (Verdict.GONE, "the bot was removed from the chat"),
    "group chat was deleted": (Verdict.GONE, "the group was deleted"),
    "group chat was upgraded": (Verdict.GONE, "the group became a supergroup; register its new chat id"),
    "chat not found": (Verdict.REJECTED, "the chat id is wrong, or the user has not started the bot"),
    "can't initiate conversation": (Verdict.REJECTED, "the user has not started the bot"),
}
_TEAMS = {
    "WorkflowNotFound": (Verdict.GONE, "the workflow was deleted"),
    "WorkflowTriggerIsNotEnabled": (Verdict.REJECTED, "the workflow is turned off or deleted"),
}
_BY_STATUS = {
    400: "the message was refused",
    401: "the token is missing or wrong",
    403: "posting there is not allowed",
    413: "the message is too large",
    422: "the message was refused",
}


class _Saved(msgspec.Struct):
    id: str


class _Confirmed(msgspec.Struct):
    ok: Literal[True]


def classify(service: str, reply: Reply, *, overridden: bool) -> Outcome:
    name = service if service == "ntfy" else service.title()
    if reply.status < 300:
        return _of_success(service, name, reply)
    document = json_replies.read(reply, dict[str, Any]) or {}
    said = f"{name} {reply.status}"
    if reply.status < 400:
        return http_outcomes.try_later(reply, f"{said}: redirects are not followed")
    if reply.status == 429:
        wait, personal = _wait(document) or reply.retry_after, _limits_one_address(service, document)
        return Outcome(Verdict.THROTTLED, f"{said}: too many messages", wait, personal=personal)
    if reply.status < 500 and (refusal := _refusal(service, reply, document, overridden)):
        return Outcome(refusal[0], f"{said}: {refusal[1]}")
    if reply.status in _BY_STATUS:
        return Outcome(Verdict.REJECTED, f"{said}: {_BY_STATUS[reply.status]}")
    # A bare 404 too: a proxy gives one while the server behind it restarts.
    return http_outcomes.try_later(reply, said)


def _of_success(service: str, name: str, reply: Reply) -> Outcome:
    # A workflow's success has no body. Nor has Discord's, where `wait` is ignored or dropped on the way.
    if service == "teams" or (service == "discord" and reply.status == 204):
        return ACCEPTED
    if service == "slack" and reply.whole and reply.body.strip() == b"ok":
        return ACCEPTED
    body = json_replies.success(reply, _Saved if service in ("discord", "ntfy") else _Confirmed, name)
    return body if isinstance(body, Outcome) else ACCEPTED


def _limits_one_address(service: str, document: dict[str, Any]) -> bool:
    """ntfy limits the sender. So does Discord when it says `global`, or answers without JSON."""
    if service == "discord":
        return bool(document) and not document.get("global")
    return service != "ntfy"


def _wait(document: dict[str, Any]) -> float | None:
    """Discord's is at the top, and finer than its header. Telegram's is under `parameters`."""
    seconds = document.get("retry_after") or _inside(document, "parameters", "retry_after")
    return min(seconds, _MAX_WAIT) if isinstance(seconds, int | float) and seconds > 0 else None


def _inside(document: dict[str, Any], outer: str, inner: str) -> object:
    return found.get(inner) if isinstance(found := document.get(outer), dict) else None


def _refusal(service: str, reply: Reply, document: dict[str, Any], overridden: bool) -> Refusal | None:
    if service == "slack":
        code = reply.body.strip().decode("latin-1")
        if overridden and code.startswith("channel_"):  # The send may have named another channel.
            return Verdict.REJECTED, "the channel is archived or does not exist"
        return _SLACK.get(code)
    if service == "discord":
        return _DISCORD.get(number) if isinstance(number := document.get("code"), int) else None
    if service == "telegram":
        description = str(document.get("description"))
        return next((refusal for words, refusal in _TELEGRAM.items() if words in description), None)
    if service == "teams":
        return _TEAMS.get(str(_inside(document, "error", "code")))
    return None
