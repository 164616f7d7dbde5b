import json
import os

import pytest
from driftgate_events import Publisher


def server(variable):
    if address := os.environ.get(variable):
        return address
    (pytest.fail if os.environ.get("DRIFTGATE_TEST_REQUIRE_SERVERS") else pytest.skip)(f"needs a real server: run scripts/test, or set {variable}")


@pytest.fixture
def postgres():
    return server("DRIFTGATE_TEST_POSTGRES")


@pytest.fixture
def kafka():
    return {"bootstrap.servers": server("DRIFTGATE_TEST_KAFKA")}


class Recorder(Publisher):
    """Keeps its events, with each fraction as the text that was sent."""

    def __init__(self):
        self._limit, self.events = 2000, []

    def _send(self, key, value):
        self.events.append(json.loads(value, parse_float=lambda text: f"#{text}"))

    @property
    def dtypes(self):
        return [column["dtype"] for column in self.events[-1]["schema"]]

    @property
    def rows(self):
        return [row for event in self.events for row in event["artifact"].get("rows", [])]


@pytest.fixture
def sent():
    return Recorder()
