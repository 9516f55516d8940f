"""The two databases behind one interface, with group commit and migrations."""
