"""Validate, scale, solve, wrap: the one path that commands and estimators share."""
