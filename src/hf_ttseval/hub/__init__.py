"""Cards, and commits to the Hub."""
