import json
import secrets
from contextlib import closing

import pytest
from confluent_kafka import Producer
from driftgate_events import Publisher, subscribe


def test_a_group_has_again_only_the_report_that_it_did_not_finish(kafka):
    topic = "dg_" + secrets.token_hex(6)
    assert list(subscribe(kafka, topic)) == []
    Publisher(kafka, topic).close()
    producer = Producer(kafka)
    for name in "abac":
        producer.produce(topic, json.dumps({"id": name, "outcome": "held"}), key="t")
    assert producer.flush(60) == 0
    assert [report["id"] for report in subscribe(kafka, topic)] == ["a", "b", "c"]
    for want in (["a", "b"], ["b"]):
        with closing(subscribe(kafka, topic, follow=True, group=topic)) as reports:
            assert [next(reports)["id"] for _ in want] == want


@pytest.mark.parametrize(("options", "complaint"), [({"group": "g"}, "must follow"), ({"outcomes": ["hold"]}, "no report has the outcome 'hold'")])
def test_a_wrong_subscription_fails_at_once(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        subscribe({}, **options)
