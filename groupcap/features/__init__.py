"""From pixels to stored features: encoders, their engines, the store."""
