"""Pages for people. They load nothing from any other host."""
