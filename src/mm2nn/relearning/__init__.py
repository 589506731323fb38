"""`learn`: a new version of a result from new data alone. Like `building`, it stands above the analyses."""

from mm2nn.relearning.command import Learned, learn, rollback

__all__ = ["Learned", "learn", "rollback"]
