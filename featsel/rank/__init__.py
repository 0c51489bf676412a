"""The classic scores that the papers compare with: their settings and their entry point."""
