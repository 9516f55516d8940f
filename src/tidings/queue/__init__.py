"""The outbox, the relay, the bus and the scheduler."""
