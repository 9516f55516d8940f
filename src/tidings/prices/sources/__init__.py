"""Where prices come from. A source says what to request and what an answer means, and no more."""
