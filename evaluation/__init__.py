"""Score submissions, and rank them."""
