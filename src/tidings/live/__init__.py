"""News between the parts of a server, which whoever hears it may also miss."""
