-- `id` is the hash of a cookie. The key is encrypted under that cookie, so neither gives it away alone.
CREATE TABLE console_sessions (id TEXT PRIMARY KEY, secret TEXT NOT NULL, expires_at BIGINT NOT NULL) {clustered};
CREATE INDEX console_sessions_by_expiry ON console_sessions (expires_at);

-- Forms that were just submitted. `reply` is null while one is being acted on, and then encrypted under the form.
CREATE TABLE console_forms (id TEXT PRIMARY KEY, reply TEXT, expires_at BIGINT NOT NULL);
CREATE INDEX console_forms_by_expiry ON console_forms (expires_at);
