"""What each release stored and offered, which every later version must still open and offer."""
