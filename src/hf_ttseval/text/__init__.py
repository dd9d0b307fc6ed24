"""Text rules and edit counts."""
