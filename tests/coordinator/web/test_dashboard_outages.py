"""The dashboard while coordinators hang, stand by and take over."""

import signal

from tests.coordinator.web.page import NARROW, WIDE
from tests.support.programs import sequence_table
from tests.support.standbys import SHORT_LEASE, StandbyCluster

JOB = sequence_table("t", None, 100) + "SELECT id % 10, COUNT(*) FROM t GROUP BY id % 10"
ALERT = "[role=alert]"


def assert_still(page):
    assert page.texts(".node") and not page.texts(".node.good") and "/s" not in "".join(page.texts(".edge"))


def test_a_hung_coordinator_gives_a_notice_wherever_the_page_is_scrolled(web_cluster, page):
    worker = web_cluster.start_worker("a")
    page.open(web_cluster.coordinator, f"jobs/{web_cluster.submit(JOB, 1)}")
    page.find(".node.good")

    web_cluster.coordinator.process.send_signal(signal.SIGSTOP)
    page.await_text(ALERT, r"does not answer\. This page is as of [\d-]+ [\d:]+ UTC")
    assert_still(page)
    for size in (NARROW, (WIDE[0], 600)):
        page.resize(size)
        for position in (0, 10**6):
            page.run("scrollTo(0, arguments[0])", position)
            page.await_in_view(ALERT)
        assert page.run("return scrollY") > 100
        page.save(f"hung-{size[0]}", whole=False)
    web_cluster.coordinator.process.send_signal(signal.SIGCONT)
    page.await_none(ALERT)
    page.find(".node.good")

    worker.kill()
    page.await_text(".plan .aside", "not running")
    assert_still(page)
    page.check("restarting-job")

    web_cluster.coordinator.kill()
    page.await_text(ALERT, "does not answer")


def test_a_standby_names_the_leader_and_shows_the_job_once_it_takes_over(page, tmp_path):
    with StandbyCluster(tmp_path, SHORT_LEASE) as cluster:
        leader = cluster.coordinator
        standby, spare = (daemon for daemon in cluster.coordinators.values() if daemon is not leader)
        spare.stop()
        cluster.start_worker("a")
        job = cluster.submit(JOB, 1)
        page.open(standby, f"jobs/{job}")
        page.await_text(ALERT, f"standby, and the leader listens on {leader.addresses['rpc']}")
        assert not page.texts(".card")
        page.check("standby")

        leader.kill()
        page.find(".node.good")
        assert not page.texts(ALERT) and page.texts(".title code") == [job]
        page.check("after-failover")
