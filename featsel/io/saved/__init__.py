"""Selections and models as files, which open in every later release."""
