"""Helm charts: where each comes from, and how it is installed."""
