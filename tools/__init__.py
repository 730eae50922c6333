"""Commands for maintaining the book. Run them from the repository's root."""
