"""The first tables. Times are epoch milliseconds, flags are 0 or 1, and documents are JSON text."""

from alembic import op

revision = "0001"
down_revision = None

_INSTALL = """
CREATE TABLE counters (name TEXT PRIMARY KEY, value BIGINT NOT NULL) {clustered};
INSERT INTO counters VALUES ('app', 1), ('key', 0), ('user', 0), ('device', 0), ('topic', 0),
    ('notification', 0), ('job', 0), ('position', 0), ('inbox_floor', 0), ('bucket', 0), ('hook', 0);

CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) {clustered};

CREATE TABLE apps (id {id}, name TEXT NOT NULL UNIQUE, weight DOUBLE PRECISION NOT NULL);
INSERT INTO apps VALUES (1, 'default', 1);

CREATE TABLE api_keys (
    id {id},
    digest TEXT NOT NULL UNIQUE,
    hint TEXT NOT NULL,
    name TEXT,
    scope TEXT NOT NULL,
    app_id BIGINT,  -- null for an operator key
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

CREATE TABLE hooks (
    id {id},
    app_id BIGINT NOT NULL,
    url TEXT NOT NULL,
    secret TEXT NOT NULL,
    events TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    disabled TEXT
);

CREATE TABLE providers (
    app_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    section TEXT NOT NULL,  -- encrypted
    PRIMARY KEY (app_id, name)
)
"""

_AUDIENCE = """
CREATE TABLE users (
    number {id},
    app_id BIGINT NOT NULL,
    id TEXT NOT NULL,
    name TEXT,
    email TEXT,
    phone TEXT,
    created_at BIGINT NOT NULL,
    merged_to BIGINT NOT NULL,  -- the position up to which broadcasts were copied into the inbox
    profile TEXT
);
CREATE UNIQUE INDEX users_by_id ON users (app_id, id);

CREATE TABLE devices (
    user_no BIGINT NOT NULL,
    id BIGINT NOT NULL,
    app_id BIGINT NOT NULL,
    platform TEXT NOT NULL,
    provider TEXT,
    disabled TEXT,  -- the reason, and null while active
    fingerprint BIGINT NOT NULL,
    registered_at BIGINT NOT NULL,
    address TEXT NOT NULL,
    secret TEXT,
    PRIMARY KEY (user_no, id)
) {clustered};
CREATE UNIQUE INDEX devices_by_address ON devices (app_id, platform, fingerprint);

CREATE TABLE topics (
    id {id},
    app_id BIGINT NOT NULL,
    key TEXT NOT NULL,
    subscribers BIGINT NOT NULL,
    muted BIGINT NOT NULL,
    settings TEXT NOT NULL
);
CREATE UNIQUE INDEX topics_by_key ON topics (app_id, key);

CREATE TABLE subscriptions (
    topic_id BIGINT NOT NULL,
    user_no BIGINT NOT NULL,
    flags SMALLINT NOT NULL,
    since BIGINT NOT NULL,  -- the position when the user joined
    PRIMARY KEY (topic_id, user_no)
) {clustered};
CREATE INDEX subscriptions_by_user ON subscriptions (user_no, topic_id);

CREATE TABLE blocks (
    user_no BIGINT NOT NULL,
    other_no BIGINT NOT NULL,
    PRIMARY KEY (user_no, other_no)
) {clustered};
CREATE INDEX blocks_by_other ON blocks (other_no, user_no);

CREATE TABLE suppressions (
    app_id BIGINT NOT NULL,
    address_key BIGINT NOT NULL,
    scope BIGINT NOT NULL,  -- a topic, 0 for every topic, or below that for everything
    reason TEXT NOT NULL,
    address TEXT,
    user_no BIGINT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (app_id, address_key, scope)
) {clustered};
CREATE INDEX suppressions_by_user ON suppressions (user_no) WHERE user_no IS NOT NULL;

CREATE TABLE soft_bounces (
    app_id BIGINT NOT NULL,
    address_key BIGINT NOT NULL,
    run SMALLINT NOT NULL,
    last_at BIGINT NOT NULL,
    PRIMARY KEY (app_id, address_key)
) {clustered}
"""

_DELIVERIES = """
CREATE TABLE notifications (
    id {id},
    app_id BIGINT NOT NULL,
    state SMALLINT NOT NULL,
    priority SMALLINT NOT NULL,
    task TEXT,
    finished_at BIGINT,  -- null while anything is pending
    trimmed SMALLINT NOT NULL,  -- its deliveries are past retention, and it stays for the inbox
    progress TEXT NOT NULL
);
CREATE INDEX notifications_by_app ON notifications (app_id, id);
CREATE INDEX notifications_by_state ON notifications (app_id, state, id) WHERE state <> 4;
CREATE INDEX notifications_by_task ON notifications (app_id, task, id) WHERE task IS NOT NULL;
CREATE INDEX notifications_by_end ON notifications (trimmed, finished_at);

-- Apart from the row above, which is rewritten as sending goes on.
CREATE TABLE contents (notification_id {id}, content TEXT NOT NULL, plan TEXT NOT NULL);

CREATE TABLE attachments (notification_id {id}, files TEXT NOT NULL);

CREATE TABLE notification_topics (
    app_id BIGINT NOT NULL,
    topic TEXT NOT NULL,  -- or a stand-in for a user that a scheduled send names
    notification_id BIGINT NOT NULL,
    PRIMARY KEY (app_id, topic, notification_id)
) {clustered};

CREATE TABLE idempotency_keys (
    app_id BIGINT NOT NULL,
    is_post SMALLINT NOT NULL,
    key TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    notification_id BIGINT NOT NULL,
    PRIMARY KEY (app_id, is_post, key)
) {clustered};
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (notification_id) WHERE is_post = 0;

CREATE TABLE deliveries (
    notification_id BIGINT NOT NULL,
    user_no BIGINT NOT NULL,  -- negative for one of `to.addresses`
    channel SMALLINT NOT NULL,
    status SMALLINT NOT NULL,
    waiting SMALLINT NOT NULL,  -- devices that some job still holds
    due_at BIGINT,
    reason TEXT,
    attempts TEXT,
    PRIMARY KEY (notification_id, channel, user_no)
) {clustered};
-- Led by a period of about nine hours, so that a send writes to a small part of the index.
CREATE INDEX deliveries_by_user ON deliveries ((notification_id >> 35), user_no);

-- Who has been sent to at each email address or phone number.
CREATE TABLE mailed (
    notification_id BIGINT NOT NULL,
    address_key BIGINT NOT NULL,
    user_no BIGINT NOT NULL,
    PRIMARY KEY (notification_id, address_key)
) {clustered};

CREATE TABLE backlogs (
    app_id BIGINT NOT NULL,
    priority SMALLINT NOT NULL,
    channel SMALLINT NOT NULL,
    pending BIGINT NOT NULL,
    PRIMARY KEY (app_id, priority, channel)
) {clustered}
"""

_INBOX = """
CREATE TABLE inbox (
    bucket BIGINT NOT NULL,
    user_no BIGINT NOT NULL,
    position BIGINT NOT NULL,
    state SMALLINT NOT NULL,
    PRIMARY KEY (bucket, user_no, position)
) {clustered};

CREATE TABLE inbox_buckets (
    id {id},
    level SMALLINT NOT NULL,
    size BIGINT NOT NULL,
    lowest BIGINT NOT NULL,  -- no row in it has a lower position
    merge_into BIGINT
);
INSERT INTO inbox_buckets VALUES (0, 0, 0, 1, NULL);

CREATE TABLE arrivals (
    position {id},
    notification_id BIGINT NOT NULL,
    arrived_at BIGINT NOT NULL,
    last_user BIGINT,
    users TEXT  -- null for a broadcast
);
CREATE INDEX arrivals_by_notification ON arrivals (notification_id, last_user);

CREATE TABLE broadcasts (
    app_id BIGINT NOT NULL,
    position BIGINT NOT NULL,
    topic_id BIGINT NOT NULL,
    started BIGINT NOT NULL,  -- the position that fixed its audience, which a brake may have kept waiting
    PRIMARY KEY (app_id, position, topic_id)
) {clustered};
CREATE INDEX broadcasts_by_topic ON broadcasts (topic_id, position, started);

CREATE TABLE retractions (position {id})
"""

_QUEUE = """
CREATE TABLE jobs (
    id {id},
    lane TEXT NOT NULL,
    notification_id BIGINT NOT NULL,
    kind SMALLINT NOT NULL,
    channel SMALLINT NOT NULL,
    size BIGINT NOT NULL,
    due_at BIGINT NOT NULL,  -- while claimed, when the lease ends
    expires_at BIGINT NOT NULL,
    patient SMALLINT NOT NULL,  -- its ttl stands still while it is paused or paced
    held SMALLINT NOT NULL,
    strikes SMALLINT NOT NULL,
    token BIGINT,
    payload TEXT NOT NULL
);
CREATE INDEX jobs_by_lane ON jobs (lane, due_at, id) WHERE held = 0;
CREATE INDEX jobs_by_notification ON jobs (notification_id, kind);
CREATE INDEX jobs_by_expiry ON jobs (expires_at);

CREATE TABLE brakes (
    app_id BIGINT NOT NULL,
    task TEXT NOT NULL,  -- empty for any, as is the provider
    provider TEXT NOT NULL,
    PRIMARY KEY (app_id, task, provider)
) {clustered};

CREATE TABLE task_weights (
    app_id BIGINT NOT NULL,
    task TEXT NOT NULL,
    weight DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (app_id, task)
) {clustered}
"""


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        spelling = {"id": "INTEGER PRIMARY KEY", "clustered": "WITHOUT ROWID"}
    else:
        spelling = {"id": "BIGINT PRIMARY KEY", "clustered": ""}
    for script in (_INSTALL, _AUDIENCE, _DELIVERIES, _INBOX, _QUEUE):
        for statement in script.format(**spelling).split(";"):
            connection.exec_driver_sql(statement)
