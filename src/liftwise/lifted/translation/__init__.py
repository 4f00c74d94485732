"""From a problem to a shattered theory: encode the rules, lay the objects out, and split."""
