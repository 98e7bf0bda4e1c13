"""Checks of a live cluster, and the likely cause when one fails."""
