"""`learn`: a new version of a result from what it keeps and new data. Like `building`, it stands above the analyses."""

from mm2nn.relearning.command import Learned, learn, rollback

__all__ = ["Learned", "learn", "rollback"]
