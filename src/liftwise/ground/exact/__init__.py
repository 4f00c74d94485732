"""Variable elimination."""
