"""Users, their devices, topics, subscriptions, blocks and opt-outs."""
