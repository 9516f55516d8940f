from embedded import embed  # noqa: F401
