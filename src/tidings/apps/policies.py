"""What an app lets its users do for themselves."""

from msgspec import Struct

from tidings.settings.access import Accounts
from tidings.storage.transaction import Tx

_DEFAULT_APP = 1


class AccountPolicy(Struct):
    """Whether anyone may register, and whether users who did not may change their own email and phone."""

    registration: bool
    address_changes: bool


def of(tx: Tx, settings: Accounts, app: int) -> AccountPolicy:
    registration, address_changes = _stored(tx, app)
    follows_settings = app == _DEFAULT_APP
    return AccountPolicy(
        follows_settings and settings.registration if registration is None else registration,
        follows_settings and settings.address_changes if address_changes is None else address_changes,
    )


def change(tx: Tx, app: int, fields: dict[str, bool | None]) -> None:
    """None leaves a field to the settings."""
    tx.run("INSERT INTO account_policies (app_id) VALUES (:app) ON CONFLICT DO NOTHING", app=app)
    for name in fields.keys() & AccountPolicy.__struct_fields__:
        tx.run(
            f"UPDATE account_policies SET {name} = :value WHERE app_id = :app", value=fields[name], app=app
        )


def _stored(tx: Tx, app: int) -> tuple[bool | None, bool | None]:
    sql = "SELECT registration, address_changes FROM account_policies WHERE app_id = :app"
    return tx.first(tuple[bool | None, bool | None], sql, app=app) or (None, None)
