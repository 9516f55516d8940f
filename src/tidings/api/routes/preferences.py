import msgspec
from msgspec import UNSET, Struct, UnsetType

from tidings import inputs
from tidings.actions import choosing, views
from tidings.api.call import Call, Paging
from tidings.api.routing import Routes
from tidings.audience import categories, preferences, users
from tidings.audience.models import Choices, PreferenceChanges
from tidings.audience.preferences import Preferences
from tidings.errors import NotFound
from tidings.inputs import Input

routes = Routes("Preferences")


class CategoryFields(Input):
    """An absent field stays as it is. `defaults` merges, and null takes one back.

    A `required` category, such as receipts, skips preferences and unsubscribes.
    """

    label: str | UnsetType | None = UNSET
    defaults: Choices | UnsetType | None = UNSET
    required: bool | UnsetType = UNSET

    def __post_init__(self) -> None:
        if isinstance(self.label, str):
            inputs.name("label", self.label)


class Category(Struct):
    name: str
    label: str | None
    defaults: dict[str, bool]
    required: bool


class DefaultChanges(Input):
    channels: Choices | None = {}


class Defaults(Struct):
    """What holds where neither a user nor a category says otherwise. A channel that is not named is on."""

    channels: dict[str, bool]


@routes.add("PUT /v1/users/{user}/preferences")
async def save_preferences(call: Call, user: str, body: PreferenceChanges) -> Preferences:
    """Change what a user gets, by channel and by category. It merges, and null takes a choice back."""
    return await call.write(lambda tx: choosing.change(tx, call.core, call.app, user, body))


@routes.add("GET /v1/users/{user}/preferences")
async def get_preferences(call: Call, user: str) -> Preferences:
    """Show what a user has chosen."""
    return await call.core.database.glance(
        lambda tx: preferences.of_user(tx, users.get(tx, call.app, user).number)
    )


@routes.add("GET /v1/users/{user}/categories")
async def list_category_choices(call: Call, user: str, query: Paging) -> views.Page[choosing.CategoryChoice]:
    """List the app's categories, each with what this user gets of it: the rows of a settings page."""
    after = call.place(query.cursor, str) or ""
    found = await call.core.database.read(choosing.choices, call.app, user, after, query.limit + 1)
    return call.page(found, query.limit, lambda choice: choice.name, lambda choice: choice)


@routes.add("PUT /v1/categories/{name}")
async def save_category(call: Call, name: str, body: CategoryFields) -> Category:
    """Create or update a category."""
    changes = {field: value for field, value in msgspec.structs.asdict(body).items() if value is not UNSET}
    return _category((name, await call.core.database.write(choosing.save_category, call.app, name, changes)))


@routes.add("GET /v1/categories/{name}")
async def get_category(call: Call, name: str) -> Category:
    """Show a category."""
    if found := await call.core.database.glance(categories.find, call.app, name):
        return _category((name, found))
    raise NotFound(f"There is no category {name!r}.")


@routes.add("GET /v1/categories")
async def list_categories(call: Call, query: Paging) -> views.Page[Category]:
    """List categories, by name."""
    after = call.place(query.cursor, str) or ""
    found = await call.core.database.read(categories.page, call.app, after, query.limit + 1)
    return call.page(found, query.limit, lambda row: row[0], _category)


@routes.add("DELETE /v1/categories/{name}")
async def delete_category(call: Call, name: str) -> None:
    """Delete a category's label and defaults. What users have chosen for it still holds."""
    if not await call.core.database.write(categories.delete, call.app, name):
        raise NotFound(f"There is no category {name!r}.")


@routes.add("PUT /v1/preferences")
async def save_defaults(call: Call, body: DefaultChanges) -> Defaults:
    """Change the app's defaults. It merges."""
    changes: dict[str, object] = {"defaults": body.channels}
    saved = await call.core.database.write(choosing.save_category, call.app, categories.APP_DEFAULTS, changes)
    return Defaults(saved.defaults)


@routes.add("GET /v1/preferences")
async def get_defaults(call: Call) -> Defaults:
    """Show the app's defaults."""
    found = await call.core.database.glance(categories.find, call.app, categories.APP_DEFAULTS)
    return Defaults(found.defaults if found else {})


def _category(row: tuple[str, categories.Category]) -> Category:
    return Category(row[0], **msgspec.structs.asdict(row[1]))
