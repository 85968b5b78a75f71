"""A package, so that its cluster ends with it and no other test finds a Ray running."""
