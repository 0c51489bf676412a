"""The feature-selection-guided auto-encoder of Wang, Ding and Fu (2017)."""
