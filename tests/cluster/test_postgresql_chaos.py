"""The chaos test from Kafka into PostgreSQL, with no option set on its tables, and the server among the victims."""

from tests.cluster.test_kafka_chaos import PARTITIONS, Feeder
from tests.support.chaos import CLUSTER_OPTIONS, FAULTS, JOB_OPTIONS, Chaos, Deploys
from tests.support.programs import PATIENCE, Cluster, wait_until


def test_a_table_without_a_key_holds_every_row_exactly_once(kafka, db, tmp_path):
    db.run("CREATE TABLE copied (id bigint)")
    topic = kafka.topic(PARTITIONS)
    feeder = Feeder(kafka, topic)
    script = kafka.table("numbers", "id BIGINT", topic) + db.table("copied", "id BIGINT")
    script += "INSERT INTO copied SELECT id FROM numbers;"

    with Cluster(tmp_path / "cluster", CLUSTER_OPTIONS) as cluster:
        chaos = Chaos(cluster, seed=1)
        job = cluster.submit(script, parallelism=3, options=JOB_OPTIONS)
        feeder.start()
        try:
            faults = chaos.torment(job)
            # A short run might not draw this fault.
            chaos.weights = {db.server.restart: 1}
            faults += chaos.torment(job, 2)
        finally:
            feeder.finish()
        ends = "SELECT count(*) FROM copied WHERE id >= %s"
        wait_until(lambda: db.run(ends, feeder.count)[0][0] >= PARTITIONS, "the last rows", 3 * PATIENCE)
        attempts = cluster.ask("status", job)["attempt"]
        cluster.ask("stop", job)
    print(f"{dict(faults)}, {attempts} attempts, {feeder.count} rows")

    assert attempts > 2
    expected = (feeder.count + PARTITIONS, feeder.count + 1)
    assert db.run("SELECT count(*), count(DISTINCT id) FROM copied") == [expected], "rows were lost or repeated"


def test_a_table_with_a_key_equals_that_of_a_fresh_run_of_the_last_backfill(kafka, db, tmp_path):
    db.run("CREATE TABLE counts (k bigint PRIMARY KEY, n bigint); CREATE TABLE copied (id bigint)")
    topic = kafka.topic(PARTITIONS)
    feeder = Feeder(kafka, topic)

    def script_of(edition):
        """Each edition has other keys, of which some stay."""
        return f"""{kafka.table("numbers", "id BIGINT", topic)} {db.table("copied", "id BIGINT")}
            {db.table("counts", "k BIGINT PRIMARY KEY NOT ENFORCED, n BIGINT")}
            CREATE VIEW keyed AS SELECT id, id / 10 + {edition * 7} AS k FROM numbers WHERE id < 1000000000;
            EXECUTE STATEMENT SET BEGIN
              INSERT INTO copied SELECT id FROM keyed;
              INSERT INTO counts SELECT k, COUNT(*) FROM keyed GROUP BY k;
            END;"""

    with Cluster(tmp_path / "cluster", CLUSTER_OPTIONS) as cluster:
        chaos = Chaos(cluster, seed=2)
        deploys = Deploys(chaos, script_of)
        feeder.start()
        try:
            faults = chaos.torment(deploys.job, max(FAULTS, len(chaos.weights)))
            deploys.finish()
        finally:
            feeder.finish()
        print(f"{dict(faults)}, {feeder.count} rows")
        db.await_rows("counts", *((key + deploys.edition * 7, 10) for key in range(feeder.count // 10)))
        db.await_rows("copied", *((number,) for number in range(feeder.count)))
