"""Adds a preset that trains in seconds. It has no dropout, so any number of workers agree."""

from groupcap.captioners.network.network import Architecture
from groupcap.training.recipe import PRESETS, Recipe

TINY = "tiny"
PRESETS[TINY] = Recipe(
    Architecture(components=32, width=32, hidden=32, dropout=0, feature_dropout=0),
    epochs=10,
    epoch_groups=300,
    batch_size=15,  # odd, so that two workers get unequal shares
    learning_rate=3e-3,
)
