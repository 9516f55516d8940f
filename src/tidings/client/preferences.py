"""Preferences and categories."""

from typing import Unpack

from tidings.client.calling import Calling
from tidings.client.fields import CategoryFields, Choices, Id, PreferenceChanges
from tidings.client.models import Category, CategoryChoice, Defaults, Page, Preferences
from tidings.client.steps import Pager, Steps, listing, operation
from tidings.client.wire import path


class PreferenceCalls(Calling):
    @operation
    def set_preferences(self, user: Id, **changes: Unpack[PreferenceChanges]) -> Steps[Preferences]:
        """Change what a user gets, by channel and by category. It merges, and None takes a choice back."""
        return self._call(Preferences, "PUT", path("users", user, "preferences"), changes)

    @operation
    def get_preferences(self, user: Id) -> Steps[Preferences]:
        return self._call(Preferences, "GET", path("users", user, "preferences"))

    @listing
    def category_choices(self, user: Id, *, limit: int | None = None) -> Pager[CategoryChoice]:
        """The app's categories, each with what this user gets of it: the rows of a settings page."""
        return self._list(Page[CategoryChoice], path("users", user, "categories"), limit)

    @operation
    def set_default_preferences(self, *, channels: Choices | None) -> Steps[Defaults]:
        """Change what holds where neither a user nor a category says otherwise. It merges."""
        return self._call(Defaults, "PUT", path("preferences"), {"channels": channels})

    @operation
    def get_default_preferences(self) -> Steps[Defaults]:
        return self._call(Defaults, "GET", path("preferences"))

    @operation
    def set_category(self, name: str, **fields: Unpack[CategoryFields]) -> Steps[Category]:
        """Create or update a category. An absent field stays as it is."""
        return self._call(Category, "PUT", path("categories", name), fields)

    @operation
    def get_category(self, name: str) -> Steps[Category]:
        return self._call(Category, "GET", path("categories", name))

    @listing
    def categories(self, *, limit: int | None = None) -> Pager[Category]:
        return self._list(Page[Category], path("categories"), limit)

    @operation
    def delete_category(self, name: str) -> Steps[None]:
        """Delete a category's label and defaults. What users have chosen for it still holds."""
        return self._do("DELETE", path("categories", name))
