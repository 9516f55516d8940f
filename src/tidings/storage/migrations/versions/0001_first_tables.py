"""The first tables, from a file for each subject.

Times are epoch milliseconds, flags are 0 or 1, and documents are JSON text.
"""

import re
from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None

_BY_TIME = "PARTITION BY RANGE (notification_id)"
_SPELLINGS = {
    "sqlite": {"id": "INTEGER PRIMARY KEY", "clustered": "WITHOUT ROWID", "partitioned": "WITHOUT ROWID"},
    "postgresql": {"id": "BIGINT PRIMARY KEY", "clustered": "", "partitioned": _BY_TIME},
}


def upgrade() -> None:
    connection = op.get_bind()
    # The others add their counters to the table that `install.sql` makes.
    files = sorted(Path(__file__).with_name(revision).glob("*.sql"), key=lambda f: (f.stem != "install", f))
    for file in files:
        script = re.sub(r"--.*", "", file.read_text()).format(**_SPELLINGS[connection.dialect.name])
        for statement in filter(str.strip, script.split(";")):
            connection.exec_driver_sql(statement)
            if _BY_TIME in statement:
                table = statement.split()[2]
                connection.exec_driver_sql(f"CREATE TABLE {table}_rest PARTITION OF {table} DEFAULT")
