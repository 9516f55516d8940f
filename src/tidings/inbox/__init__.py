"""The tables behind users' inboxes."""
