"""Figures from selections, models, evaluations and encoded rows. Nothing here touches a file."""
