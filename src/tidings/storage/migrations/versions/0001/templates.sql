INSERT INTO counters VALUES ('template', 0);

-- Only `replaced_at` ever changes, and only once.
CREATE TABLE template_versions (
    id {id},
    app_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    replaced_at BIGINT,  -- null while it is current
    definition TEXT NOT NULL,
    layout TEXT  -- the app's, when this was saved; null if it takes none
);
CREATE UNIQUE INDEX templates_current ON template_versions (app_id, name) WHERE replaced_at IS NULL;
CREATE INDEX template_versions_by_name ON template_versions (app_id, name, id);
CREATE INDEX template_versions_by_end ON template_versions (replaced_at) WHERE replaced_at IS NOT NULL;

CREATE TABLE template_pins (notification_id {id}, version BIGINT NOT NULL);
CREATE INDEX template_pins_by_version ON template_pins (version);

CREATE TABLE layouts (app_id {id}, html TEXT NOT NULL);
