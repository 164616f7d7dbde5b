"""Publish extracts to driftgate, and subscribe to its drift reports."""

from ._extract import Column, Extract, PublishError
from ._publisher import Publisher
from ._report import DriftReport
from ._subscriber import subscribe

__all__ = ["Column", "DriftReport", "Extract", "PublishError", "Publisher", "subscribe"]
