"""Reads what ntfy's publishers send, and answers as they expect."""
