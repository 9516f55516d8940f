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

-- Where a restore left positions out, and how many.
CREATE TABLE position_leaps (position {id}, skipped BIGINT NOT NULL);

CREATE TABLE retractions (position {id});

-- What happened to items after they arrived. It shares their positions, so one number resumes a stream.
CREATE TABLE inbox_changes (
    user_no BIGINT NOT NULL,  -- 0 for a retraction
    position BIGINT NOT NULL,
    notification_id BIGINT,  -- null for every item
    state SMALLINT NOT NULL,
    PRIMARY KEY (user_no, position)
) {clustered};
CREATE INDEX inbox_changes_by_position ON inbox_changes (position, user_no);

CREATE TABLE read_marks (
    user_no {id},
    read_to BIGINT NOT NULL  -- nothing at or under this position is unread
);
