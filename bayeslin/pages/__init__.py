"""Results as text and as web pages. Nothing here computes."""
