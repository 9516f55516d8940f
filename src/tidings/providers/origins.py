"""The server behind a URL that a user supplied."""


def origin_of(url: str) -> str:
    """Scheme, host and port, which is always spelled out."""
    # A normalised URL always has a path, and escapes any `/` or `@` in its credentials.
    scheme, _, authority = url.split("/", 3)[:3]
    host = authority.rpartition("@")[2]
    if ":" in host and host[-1] != "]":
        return f"{scheme}//{host}"
    return f"{scheme}//{host}:{443 if scheme == 'https:' else 80}"
