"""Weights and formulas from data."""
