"""Draw worlds, and find the best one, by walking down the derivation of a count."""
