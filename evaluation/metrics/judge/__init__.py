"""A chat model as the judge of toxicity or content, run here or behind an endpoint."""
