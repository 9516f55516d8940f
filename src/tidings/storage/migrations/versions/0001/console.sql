-- `id` is the hash of a cookie. The key is encrypted under that cookie, so neither gives it away alone.
CREATE TABLE console_sessions (id TEXT PRIMARY KEY, secret TEXT NOT NULL, expires_at BIGINT NOT NULL) {clustered};
CREATE INDEX console_sessions_by_expiry ON console_sessions (expires_at);

-- Forms that were just submitted. `reply` is null while one is being acted on, and then encrypted under the form.
CREATE TABLE console_forms (id TEXT PRIMARY KEY, reply TEXT, expires_at BIGINT NOT NULL);
CREATE INDEX console_forms_by_expiry ON console_forms (expires_at);

-- For the search box. Led by a block of user numbers, so that an import writes to a small part of each.
CREATE INDEX users_by_email ON users ((number >> 12), lower(email)) WHERE lower(email) <> id;
CREATE INDEX users_by_phone ON users ((number >> 12), phone) WHERE phone IS NOT NULL;

-- For the charts: figures by slot of time, at each of a few widths of slot.
CREATE TABLE activity (
    width BIGINT NOT NULL,
    slot BIGINT NOT NULL,  -- the time divided by the width
    app_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    value BIGINT NOT NULL,
    PRIMARY KEY (width, slot, app_id, name)
) {clustered};

INSERT INTO counters VALUES ('audit', 0);
CREATE TABLE audit (
    id {id},
    app_id BIGINT NOT NULL,  -- 0 for what concerns the whole install
    at BIGINT NOT NULL,
    key_id BIGINT,  -- null for the operator key of the settings
    via TEXT NOT NULL,
    action TEXT NOT NULL,
    user_no BIGINT,  -- a number and no name, so that erasure has nothing to clear
    details TEXT NOT NULL
);
CREATE INDEX audit_by_app ON audit (app_id, id);
CREATE INDEX audit_by_age ON audit (at);
