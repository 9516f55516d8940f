"""One worker for each provider: `worker` claims jobs, `flight` sends them, and `recorder` reports."""
