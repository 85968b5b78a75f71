"""Scoring captions against labels."""
