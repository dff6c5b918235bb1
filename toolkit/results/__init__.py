"""The result folder, and checking the submission in it."""
