"""Tells apart the follow-ups that no longer show their subject."""
