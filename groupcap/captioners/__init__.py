"""Captioners turn groups of features into scored phrases."""
