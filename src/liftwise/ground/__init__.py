"""Ground a problem to flat arrays, and solve each component by the best method for it."""
