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
) {partitioned};
-- Led by a period of about nine hours, so that a send writes to a small part of the index.
CREATE INDEX deliveries_by_user ON deliveries ((notification_id >> 35), user_no);

-- Who has been sent to at each email address or phone number.
CREATE TABLE mailed (
    notification_id BIGINT NOT NULL,
    address_key BIGINT NOT NULL,
    user_no BIGINT NOT NULL,
    PRIMARY KEY (notification_id, address_key)
) {partitioned};

CREATE TABLE backlogs (
    app_id BIGINT NOT NULL,
    priority SMALLINT NOT NULL,
    channel SMALLINT NOT NULL,
    pending BIGINT NOT NULL,
    PRIMARY KEY (app_id, priority, channel)
) {clustered};
