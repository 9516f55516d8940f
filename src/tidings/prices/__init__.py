"""Price-drop alerts."""
