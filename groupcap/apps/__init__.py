"""Photo apps: what they export, and what they answer."""
