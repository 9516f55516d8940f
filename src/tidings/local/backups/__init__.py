"""What `tidings db` does: backing up, restoring, and moving from SQLite to PostgreSQL."""
