"""Notifications, deliveries, attempts and the rules of their statuses."""
