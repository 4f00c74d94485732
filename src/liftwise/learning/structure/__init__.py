"""Formulas from data: a search among models that are sure to lift."""
