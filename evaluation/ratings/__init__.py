"""Human ratings: `sampling` makes a round's sheets, `importing` reads them back, and `table` holds the result."""

from evaluation.ratings.table import CRITERIA, Ratings, read_ratings

__all__ = ["CRITERIA", "Ratings", "read_ratings"]
