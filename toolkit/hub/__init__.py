"""Publishing on the Hugging Face Hub, and fetching from it."""

from toolkit.hub.pulling import pull
from toolkit.hub.pushing import Upload, leaderboard_upload, model_upload, push, submission_upload

__all__ = ["Upload", "leaderboard_upload", "model_upload", "pull", "push", "submission_upload"]
