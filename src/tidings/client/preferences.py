"""Preferences and categories."""

from tidings.client.calling import Calling


class PreferenceCalls(Calling):
    pass
