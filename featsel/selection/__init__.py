"""The chosen features, and what is said about them."""
