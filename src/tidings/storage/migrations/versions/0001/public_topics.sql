-- The condition is spelled as in audience/public_topics.py. Only a public topic's settings have the key.
CREATE INDEX topics_public ON topics (app_id, key) WHERE replace(settings, '"public":', '') <> settings;
