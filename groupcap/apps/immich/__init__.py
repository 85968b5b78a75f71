"""An Immich server, and what is remembered of its albums."""
