INSERT INTO counters VALUES ('link', 0), ('tracked_link', 0), ('click_log', 0);

CREATE TABLE links (
    id {id},
    alias TEXT NOT NULL UNIQUE,
    app_id BIGINT NOT NULL,
    url TEXT NOT NULL,  -- empty once removed
    title TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    user_no BIGINT,  -- who made it, if a user did
    earlier_clicks BIGINT NOT NULL,  -- counted by the service that it was imported from
    removed_at BIGINT  -- from then on, the row only keeps the alias from being given again
);
CREATE INDEX links_by_app ON links (app_id, id) WHERE removed_at IS NULL;
CREATE INDEX links_by_user ON links (user_no, id) WHERE user_no IS NOT NULL;
CREATE INDEX links_by_expiry ON links (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX links_by_removal ON links (removed_at) WHERE removed_at IS NOT NULL;

CREATE TABLE link_keys (
    app_id BIGINT NOT NULL,
    key TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    link_id BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (app_id, key)
) {clustered};
CREATE INDEX link_keys_by_age ON link_keys (created_at);

-- A row for each distinct URL of a notification. The recipient is in the link, not here.
CREATE TABLE tracked_links (
    id {id},
    notification_id BIGINT NOT NULL,
    url_key TEXT NOT NULL,  -- a hash, since a URL may be too long to index
    app_id BIGINT NOT NULL,
    url TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    user_no BIGINT,  -- while only this user was given it, so that it is erased with them
    UNIQUE (notification_id, url_key)
);
CREATE INDEX tracked_links_by_notification ON tracked_links (notification_id, id);
CREATE INDEX tracked_links_by_user ON tracked_links (user_no) WHERE user_no IS NOT NULL;

-- Clicks as they came, until they are rolled up into `link_clicks`.
CREATE TABLE link_click_log (
    id {id},
    logged_at BIGINT NOT NULL,
    shard SMALLINT NOT NULL,
    day INTEGER NOT NULL,
    device SMALLINT NOT NULL,
    referrer TEXT NOT NULL,
    clicks INTEGER NOT NULL,
    links TEXT NOT NULL  -- a link's id for each click
);
CREATE INDEX link_click_log_by_shard ON link_click_log (shard, id);

CREATE TABLE link_clicks (
    link_id BIGINT NOT NULL,  -- negative for a tracked link
    day INTEGER NOT NULL,  -- since 1970, in UTC
    device SMALLINT NOT NULL,  -- 0 is not a person
    referrer TEXT NOT NULL,
    clicks BIGINT NOT NULL,
    PRIMARY KEY (link_id, day, device, referrer)
) {clustered};
