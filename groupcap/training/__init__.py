"""Training a network: the recipe, the stream of groups, and the loop. No Ray, no MLflow."""
