"""From an alert's link to the cause, in Chromium, on the real demo."""

import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from selenium.webdriver.common.by import By

from monitor.config import parse_config
from monitor.health import Health, Published
from monitor.outputs.http import serve
from tests.support.browser import chromium, emulate, has_chromium
from tests.support.incidents import HEALTHY, HOSTILE, NOISY, report
from tests.support.kafka import free_port, wait_until
from tests.support.replays import replay

RULES = Path(__file__).parents[3] / "deploy" / "prometheus" / "rules.yml"


@pytest.fixture(scope="module")
def running_browser():
    if not has_chromium():
        pytest.skip("needs chromium and chromedriver")
    with chromium() as running:
        yield running


@pytest.fixture
def browser(running_browser):
    """Fails the test if the page broke its own policy, or tried to load anything."""
    emulate(running_browser, 1240)
    yield running_browser
    assert running_browser.get_log("browser") == []


@pytest.fixture(scope="module")
def demo():
    listen = f"127.0.0.1:{free_port()}"
    command = [sys.executable, "-m", "monitor", "demo", "--listen", listen]

    def ready():
        with suppress(OSError), urllib.request.urlopen(f"http://{listen}/readyz", timeout=30):
            return True

    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(ready, 90)
            yield f"http://{listen}"
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def incidents():
    published = Published(Health(waiting_for=None), report())
    with serve(parse_config({"listen": "127.0.0.1:0"}), lambda: published) as url:
        yield url


def alert_link(base, model):
    """The link of the first alert about a model, as Prometheus would fill it in."""
    rules = [
        rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
    ]
    links = (rule.get("annotations", {}).get("page_url", "") for rule in rules)
    link = urlsplit(next(link for link in links if "$labels.model" in link))
    return f"{base}{link.path}?{link.query.partition('{{')[0]}{model}"


def text(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector).text


def test_a_prior_shift_leads_to_the_prevalence_and_a_threshold(browser, demo):
    browser.get(alert_link(demo, "fraud"))
    assert text(browser, ".story .badge") == "◆ prior shift"
    assert "Precision fell" in text(browser, ".lead")
    assert "times rarer" in text(browser, ".lead")
    assert "threshold" in text(browser, ".action")
    prior, model = (
        browser.find_element(By.CSS_SELECTOR, f".bar.{kind}").rect["width"]
        for kind in ("prior", "model")
    )
    assert prior > model
    assert browser.find_element(By.CSS_SELECTOR, ".dot.advised").is_displayed()


def test_a_model_change_leads_to_the_rate_and_the_country(browser, demo):
    browser.get(alert_link(demo, "abuse"))
    assert text(browser, ".story .badge") == "▲ model change"
    assert "false positive rate rose" in text(browser, ".lead")
    assert "country=BR" in text(browser, ".lead")
    assert text(browser, ".segments tr:nth-child(2)").startswith("country=BR ▲ model change")


def test_a_steady_model_asks_for_nothing(browser, demo):
    browser.get(alert_link(demo, "spam"))
    assert text(browser, ".story .badge") == "✓ stable"
    assert not browser.find_elements(By.CSS_SELECTOR, ".action")


def test_the_overview_leads_to_the_most_urgent_model_and_on_to_its_past(browser, demo):
    browser.get(demo)
    names = browser.find_elements(By.CSS_SELECTOR, ".models h2")
    assert [name.text for name in names] == ["abuse", "fraud", "spam"]
    names[0].click()
    stretches = browser.find_elements(By.CSS_SELECTOR, ".hover")
    stretches[len(stretches) * 2 // 3].click()
    assert "at=" in browser.current_url
    assert text(browser, ".story .badge") == "✓ stable"
    browser.find_element(By.LINK_TEXT, "Back to now").click()
    assert text(browser, ".story .badge") == "▲ model change"


def test_the_form_opens_a_past_time(browser, incidents):
    browser.get(f"{incidents}/model?name=noisy")
    field = browser.find_element(By.NAME, "at")
    browser.execute_script("arguments[0].value = '2027-01-01T08:30'", field)
    browser.find_element(By.TAG_NAME, "button").click()
    wait_until(lambda: "at=" in browser.current_url)
    assert "as of 2027-01-01 08:30 UTC" in text(browser, ".title")
    assert "is stable" in text(browser, ".lead")


def test_a_hostile_name_is_shown_as_text_and_its_link_works(browser, incidents):
    browser.get(incidents)
    browser.find_element(By.PARTIAL_LINK_TEXT, "<img src=x").click()
    assert browser.find_element(By.TAG_NAME, "h1").get_property("textContent") == HOSTILE
    assert not browser.find_elements(By.TAG_NAME, "img")


@pytest.mark.parametrize("path", ["/", "/model?name=prior", "/model?name=class_slip"])
def test_a_phone_in_dark_mode_gets_a_dark_page_that_fits(browser, incidents, path):
    emulate(browser, 360, dark=True)
    browser.get(incidents + path)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    colour = browser.find_element(By.TAG_NAME, "body").value_of_css_property("background-color")
    assert max(map(int, colour.removeprefix("rgba(").split(",")[:3])) < 40


def test_a_report_is_styled_and_complete_as_a_lone_file(browser, tmp_path):
    replay(tmp_path, {"m": [(4, HEALTHY), (4, NOISY)]}, "--html", tmp_path / "report.html")
    emulate(browser, 390)
    browser.get((tmp_path / "report.html").as_uri())
    assert browser.find_element(By.CSS_SELECTOR, ".plot.tall").rect["height"] == 290
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
    links = browser.find_elements(By.CSS_SELECTOR, "[*|href]:not(link), [src], form")
    targets = browser.find_elements(By.TAG_NAME, "article")
    assert len(targets) == 2
    assert {link.get_dom_attribute("href") for link in links} == {
        "#" + target.get_dom_attribute("id") for target in targets
    }
