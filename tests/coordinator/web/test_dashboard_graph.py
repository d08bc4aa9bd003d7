"""The dashboard's graph of a large job."""

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from tests.coordinator.web.page import NARROW, WIDE
from tests.support.programs import WITH_HTTP, Cluster, sequence_table, wait_until

REGIONS = ["north", "south", "east", "west"]
SINK = "orders_with_their_customers_and_payments_by_region_"
CHOSEN = ".node[aria-pressed=true]"


def large_script():
    """Its edges skip columns, cross each other, and join the same two operators twice."""
    script = "".join(sequence_table(name, None, 20, "k AS id % 10") for name in ("orders", "customers", "payments"))
    script += "CREATE VIEW totals AS SELECT k, SUM(id) AS id FROM payments GROUP BY k;\n"
    inserts = ["INSERT INTO copies SELECT id, k FROM (TABLE orders UNION ALL TABLE orders UNION ALL TABLE customers)"]
    inserts.append("INSERT INTO pairs SELECT a.id, b.id FROM orders a JOIN orders b ON a.id = b.id")
    for number, region in enumerate(REGIONS):
        inserts.append(f"""INSERT INTO {SINK}{region} SELECT o.k, MAX(t.id + {number}) FROM orders o
            JOIN customers c ON o.id = c.id + {number} JOIN totals t ON t.k = c.k WHERE o.k <> {number} GROUP BY o.k""")
    for name in ["copies", "pairs", *(SINK + region for region in REGIONS)]:
        script += f"CREATE TABLE {name} (a BIGINT, b BIGINT) WITH ('connector' = 'blackhole');\n"
    return script + "EXECUTE STATEMENT SET BEGIN\n" + ";\n".join([*inserts, "END"])


@pytest.fixture(scope="module")
def large_job(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("large"), daemon_flags=WITH_HTTP) as cluster:
        cluster.start_worker("a")
        job = cluster.submit(large_script(), 1, {"pipeline.name": "large", "table.exec.state.ttl": "1h"})
        yield cluster.coordinator, cluster.await_status(job, lambda status: status["rows_read"], "rows")


def show(page, large_job):
    coordinator, status = large_job
    page.open(coordinator, f"jobs/{status['id']}")
    page.await_text(".edge", r"[1-9].*/s")


def scale(page):
    return round(page.run("const [node] = all('.node'); return boxOf(node).width / node.offsetWidth"), 3)


def view_of(page):
    """Where the graph is on the screen, how far it is scrolled, and its zoom in percent."""
    script = "const [view] = all('.viewport'); return [boxOf(view).top, view.scrollLeft, view.scrollTop]"
    return [*page.run(script), 100 * scale(page)]


def test_nothing_covers_anything_and_every_name_is_whole(page, large_job):
    show(page, large_job)
    operators = large_job[1]["operators"]
    assert len(page.texts(".node")) == len(operators) >= 44
    assert len(page.texts(".edge")) == sum(len({edge["from"] for edge in op["inputs"]}) for op in operators)
    assert all("/s" in edge for edge in page.texts(".edge"))
    page.await_text(".edge", "2 inputs")
    for op in operators:
        assert f"{op['number']}\xa0{op['name']}" in page.texts(".operators .name")
    for region in REGIONS:
        page.await_text(".node", SINK + region)
    page.check("large-job")


def test_it_zooms_and_moves_by_buttons_keys_and_mouse(page, large_job):
    show(page, large_job)
    first = scale(page)
    page.find(".zoom button", "Fit").click()
    wait_until(lambda: scale(page) < first, "the graph to shrink")
    assert page.run("return all('.node').every(node => holds(boxOf(all('.viewport')[0]), boxOf(node)))")
    page.save("large-job-fit", whole=False)

    fitted = scale(page)
    page.find(".viewport").send_keys("++++")
    wait_until(lambda: scale(page) == pytest.approx(fitted * 1.3**4, rel=0.01), "the graph to grow")

    # The node under the pointer stays there.
    node = page.find(".node", "Join")
    node.click()
    page.await_in_view(".subtasks")
    middle = "const box = boxOf(arguments[0]); return [box.x + box.width / 2, box.y + box.height / 2]"
    before, larger = page.run(middle, node), scale(page)
    wheel = ActionChains(page.browser).key_down(Keys.CONTROL)
    wheel.scroll_from_origin(ScrollOrigin.from_element(node), 0, -50).key_up(Keys.CONTROL).perform()
    wait_until(lambda: scale(page) > larger, "the wheel to zoom")
    assert page.run(middle, node) == pytest.approx(before, abs=3)

    beside = page.run("return boxOf(arguments[0]).width", node) // 2 + 10
    drag = ActionChains(page.browser, duration=0).move_to_element_with_offset(node, beside, 0)
    drag.click_and_hold().move_by_offset(-40, 0).release().perform()
    wait_until(lambda: page.run(middle, node)[0] == pytest.approx(before[0] - 40, abs=4), "the graph to move")


@pytest.mark.parametrize("size", [WIDE, NARROW])
def test_a_choice_comes_into_view_and_survives_a_reload(page, large_job, size):
    page.resize(size)
    show(page, large_job)
    page.find(".node", "payments").send_keys(Keys.ENTER)
    page.await_text(".subtasks h2", r"Source\(payments\)")
    page.await_in_view(".subtasks")
    page.await_in_view(CHOSEN)

    page.find(".operators button", SINK + "west").send_keys(Keys.ENTER)
    page.await_text(".subtasks h2", SINK + "west")
    page.await_in_view(".subtasks")
    page.await_in_view(CHOSEN)
    page.save(f"large-job-choice-{size[0]}", whole=False)

    page.find(".chart canvas")
    page.browser.switch_to.active_element.send_keys("+")
    page.run("scrollBy(0, 700)")
    page.settle()
    before = view_of(page)
    assert before[0] < 0 < before[1]
    page.await_refreshes(1)
    assert view_of(page) == pytest.approx(before, abs=1)
    page.browser.refresh()
    page.await_text(CHOSEN, SINK + "west")
    wait_until(lambda: view_of(page) == pytest.approx(before, abs=1), f"the view to be {before} again")

    page.find(CHOSEN).send_keys(Keys.ESCAPE)
    page.await_none(".subtasks")
