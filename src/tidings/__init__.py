"""Tidings, a self-hosted notification server."""
