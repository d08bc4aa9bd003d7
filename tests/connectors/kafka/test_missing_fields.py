"""What a source tells of the fields of its messages."""


def test_a_field_that_no_message_has_is_named_with_its_nearest(kafka, cluster):
    topic = kafka.topic(2)
    kafka.write(topic, ['{"id": 1, "amuont": 5}'], partition=0)
    kafka.write(topic, ['{"id": "x", "note": "only here"}'], partition=1)
    options = {"scan.bounded.mode": "latest-offset", "json.ignore-parse-errors": "true"}
    cluster.start_worker("a", 2)
    job = cluster.submit(kafka.table("t", "id INT, amount INT, note STRING", topic, options) + "TABLE t")
    status = cluster.await_end(job)
    messages = {finding["kind"]: finding["message"] for finding in status["findings"]}
    assert "the field 'amount' (did you mean 'amuont'?)," in messages["MISSING_FIELD"]
    assert "1 bad field as NULL" in messages["BAD_ROWS"] and status["dropped_rows"] == 0
