"""All that is kept of a visitor: their kind of device, and the host that referred them."""

import enum
import re
from functools import lru_cache


class Device(enum.IntEnum):
    bot = 0
    desktop = 1
    mobile = 2
    tablet = 3


# Of those that begin like a browser. Cubot makes phones.
_NOT_A_PERSON = re.compile(
    rb"(?<!cu)bot|crawl|spider|slurp|preview|scan|fetch|monitor|headless|phantomjs|lighthouse|archiver"
    rb"|https?://|compatible(?!; msie)|externalhit|facebookcatalog|embedly|iframely|vkshare|pingdom|validator"
    rb"|google(?:-|imageproxy|other| favicon)|yahoomailproxy|ms-?office|microsoft (?:office|outlook)"
    rb"|safelinks|proofpoint|urldefense|mimecast|barracuda|symantec|messagelabs|forcepoint|fireeye"
    rb"|sophos|ironport|cisco|zscaler|fortiguard|bitdefender|virustotal|trend ?micro|powershell"
)
_TABLET = re.compile(rb"ipad|tablet(?! pc)|kindle|silk/")
_MOBILE = re.compile(rb"mobi|iphone|ipod|opera mini")
_REFERRER = re.compile(rb"(?:https?|android-app)://(?:www\.)?([a-z0-9][a-z0-9._-]{0,99})(?:[:/?#]|\Z)")

# What callers cut each header to, since the caches keep it.
LONGEST_AGENT = 512
LONGEST_REFERRER = 128


@lru_cache(maxsize=4096)
def device(user_agent: bytes) -> int:
    agent = user_agent.lower()
    if not agent.startswith((b"mozilla/", b"opera/")) or _NOT_A_PERSON.search(agent):
        return Device.bot.value
    if _TABLET.search(agent):
        return Device.tablet.value
    if _MOBILE.search(agent):
        return Device.mobile.value
    return Device.tablet.value if b"android" in agent else Device.desktop.value


@lru_cache(maxsize=4096)
def referrer(header: bytes) -> str:
    """Empty if there is none."""
    found = _REFERRER.match(header.lower())
    return found[1].decode() if found else ""
