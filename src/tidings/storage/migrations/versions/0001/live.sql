CREATE TABLE acknowledgements (
    user_no BIGINT NOT NULL,
    client TEXT NOT NULL,
    position BIGINT NOT NULL,
    acknowledged_at BIGINT NOT NULL,
    PRIMARY KEY (user_no, client)
) {clustered};
