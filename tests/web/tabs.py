"""Chromium and Firefox behind one small interface, through WebDriver.

Playwright cannot drive Debian's Firefox, and turns off Chromium's cache for Back.
"""

import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from support.world import need, until

QUIET_CHROMIUM = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
]
# geckodriver turns off updates and telemetry. Without names to look up, nothing else can call out.
QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
}


def chromium_path():
    return need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")


def chromium(environment):
    options = webdriver.ChromeOptions()
    options.binary_location = chromium_path()
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in ("--headless", *QUIET_CHROMIUM, *["--no-sandbox"] * is_root):
        options.add_argument(flag)
    driver = need(shutil.which("chromedriver"), "ChromeDriver")
    return webdriver.Chrome(options, webdriver.ChromeService(driver, env=environment))


def firefox(environment):
    options = webdriver.FirefoxOptions()
    options.binary_location = need(
        shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox"
    )
    options.add_argument("--headless")
    for name, value in QUIET_FIREFOX.items():
        options.set_preference(name, value)
    installed = Path(__file__).parents[2] / ".tools/geckodriver/bin"
    found = shutil.which("geckodriver", path=installed) or shutil.which("geckodriver")
    service = webdriver.FirefoxService(need(found, "geckodriver"), env=environment)
    return webdriver.Firefox(options, service)


class Tab:
    """Elements are named by CSS selectors. Each method waits for what it needs."""

    def __init__(self, driver):
        self.driver = driver
        self.back, self.reload, self.open = driver.back, driver.refresh, driver.get

    def _find(self, selector):
        return until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))[0]

    def click(self, selector):
        element = self._find(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def type(self, selector, *keys):
        self._find(selector).send_keys(*keys)

    def press(self, keys):
        """Type wherever the focus is."""
        ActionChains(self.driver).send_keys(keys).perform()

    def expect(self, selector, test):
        """Wait until `test`, JavaScript about the element `it`, holds."""
        script = f"const it = document.querySelector(arguments[0]); return Boolean({test})"
        try:
            until(lambda: self.driver.execute_script(script, selector))
        except AssertionError:
            page = self.driver.execute_script("return document.body.innerText")
            raise AssertionError(f"{selector}: {test}\n{page}") from None

    def shows(self, selector, words):
        self.expect(selector, f"it?.innerText.includes({words!r})")

    def holds(self, selector, value):
        self.expect(selector, f"it?.value === {value!r} && it.checkVisibility()")

    def lacks(self, selector):
        self.expect(selector, "!it?.checkVisibility()")

    def has_heard_of(self, clone):
        self.expect("body", f"it.dataset.version.startsWith({clone.tip()!r})")
