"""Fetches prices politely, from the sources in `prices.sources`."""
