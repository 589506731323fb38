"""Serves a folder of models over HTTP."""

from mm2nn.service.app import create_app, serve

__all__ = ["create_app", "serve"]
