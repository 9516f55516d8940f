-- A user token is valid while its row is here.
CREATE TABLE tokens (
    user_no BIGINT NOT NULL,
    id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (user_no, id)
) {clustered};
CREATE INDEX tokens_by_expiry ON tokens (expires_at);
