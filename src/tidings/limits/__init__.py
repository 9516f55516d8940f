"""Rates, windows and breakers."""
