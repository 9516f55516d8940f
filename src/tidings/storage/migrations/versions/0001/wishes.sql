-- Only users who have chosen anything, or have quiet hours, have a row.
CREATE TABLE preferences (
    user_no {id},
    on_inbox SMALLINT NOT NULL,  -- whether any of the choices concerns the inbox
    choices TEXT,
    quiet TEXT,  -- like "22:00 07:00 Europe/Berlin", kept in step with the profile
    inbox_off_in BIGINT  -- the user's app, if any of the choices switches the inbox off
);
CREATE INDEX preferences_on_inbox ON preferences (user_no) WHERE on_inbox = 1;
CREATE INDEX preferences_inbox_off ON preferences (inbox_off_in) WHERE inbox_off_in IS NOT NULL;

CREATE TABLE categories (
    app_id BIGINT NOT NULL,
    name TEXT NOT NULL,  -- empty for the app's own defaults
    settings TEXT NOT NULL,
    PRIMARY KEY (app_id, name)
) {clustered};

-- What was lately sent to each user, for the limits.
CREATE TABLE windows (user_no {id}, state TEXT NOT NULL);

-- Finds a user's targets in the jobs that hold them back.
CREATE TABLE waiting (
    user_no BIGINT NOT NULL,
    notification_id BIGINT NOT NULL,
    channel SMALLINT NOT NULL,
    device BIGINT NOT NULL,
    line TEXT NOT NULL,  -- what it waits for. Empty for the end of quiet hours
    rank BIGINT NOT NULL,  -- its priority under a limit, or the end of its digest
    job_id BIGINT NOT NULL,
    PRIMARY KEY (user_no, notification_id, channel, device)
) {clustered};
CREATE INDEX waiting_by_line ON waiting (user_no, line, rank, notification_id) WHERE line <> '';

-- How many deliveries each lane has booked for the end of quiet hours.
CREATE TABLE releases (
    due_at BIGINT NOT NULL,
    lane TEXT NOT NULL,
    booked BIGINT NOT NULL,
    PRIMARY KEY (due_at, lane)
) {clustered};

-- The latest notification that each user has under a collapse key.
CREATE TABLE collapses (
    user_no BIGINT NOT NULL,
    key TEXT NOT NULL,
    channel SMALLINT NOT NULL,
    notification_id BIGINT NOT NULL,
    PRIMARY KEY (user_no, key, channel)
) {clustered};
CREATE INDEX collapses_by_notification ON collapses (notification_id, user_no);
