"""Trusted HTML, and the icons."""


class Markup(str):
    """Templates leave this as it is, and escape all other text."""

    __slots__ = ()

    def __html__(self) -> str:
        return self


# Strokes on a grid of 24.
_ICONS = {
    "alert": "M12 4 2.5 20h19zM12 10v4.5M12 17.2v.1",
    "bell": "M5 17h14l-1.5-2.5V10a5.5 5.5 0 0 0-11 0v4.5zM10 20.5h4",
    "blocked": "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M5.7 5.7l12.6 12.6",
    "chat": "M4 5h16v11H10l-4 4v-4H4z",
    "check": "m5 12.5 4.5 4.5L19 7.5",
    "clock": "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7v5l3.5 2",
    "close": "M6 6l12 12M18 6 6 18",
    "copy": "M9 9h11v11H9zM5 15H4V4h11v1",
    "download": "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M4 20h16",
    "email": "M3 6h18v12H3zM3 7l9 6.5L21 7",
    "inbox": "M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5",
    "key": "M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M11.3 12.3 20 4M16.5 7.5l3 3",
    "link": "M9.5 14.5l5-5M11 7l1.5-1.5a4.2 4.2 0 0 1 6 6L17 13M13 17l-1.5 1.5a4.2 4.2 0 0 1-6-6L7 11",
    "log": "M9 6h11M9 12h11M9 18h11M4.5 6v.1M4.5 12v.1M4.5 18v.1",
    "menu": "M4 7h16M4 12h16M4 17h16",
    "pause": "M8.5 5v14M15.5 5v14",
    "pen": "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
    "play": "M7 5v14l12-7z",
    "plug": "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
    "plus": "M12 5v14M5 12h14",
    "pulse": "M3 12h4l3-7 4 14 3-7h4",
    "push": "M7 3h10v18H7zM11 17.5h2",
    "queue": "M12 4l9 4.5-9 4.5-9-4.5zM3 12.5l9 4.5 9-4.5M3 16.5l9 4.5 9-4.5",
    "retry": "M19.5 13a7.5 7.5 0 1 1-2.2-6.3L20 9M20 4v5h-5",
    "search": "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13M15.3 15.3 20 20",
    "send": "M21 3 3 10.5l7.5 3 3 7.5zM21 3 10.5 13.5",
    "sliders": "M4 8h16M4 16h16M9 5v6M15 13v6",
    "sms": "M4 5h16v11H10l-4 4v-4H4zM8.5 10.5v.1M12 10.5v.1M15.5 10.5v.1",
    "tag": "M3 4h8l10 10-7 7L3 11zM7.5 8.5v.1",
    "template": "M4 4h16v16H4zM4 9h16M10 9v11",
    "topic": "M10 4 8 20M16 4l-2 16M4.5 9H20M4 15h15.5",
    "trash": "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
    "upload": "M12 16V5M7.5 9 12 4.5 16.5 9M4 20h16",
    "user": "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4.5 20c1-6.5 14-6.5 15 0",
    "webhook": "M8 7l-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
}


def icon(name: str) -> Markup:
    """Each channel has one under its own name."""
    return Markup(
        f'<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="{_ICONS[name]}"/></svg>'
    )
