"""A night and a morning across two clones, in a browser."""

from playwright.sync_api import expect

from support import morning


class AtBoard:
    def __init__(self, page):
        self._page = page

    def read(self, name):
        self._page.get_by_role("link", name="Needs you").click()
        entry = self._page.locator(f'[id="reviews:bd-{name}"]')
        entry.get_by_role("link", name="Review the change").click()
        self._page.wait_for_url(f"**/bd-{name}/review")
        return self._page.locator("#diff").text_content()

    def accept(self, name):
        self._press("Accept", f"Accepted bd-{name}")

    def send_back(self, name, reason, note):
        path, line, text = note
        self._page.locator(f'[data-path="{path}"] .added').nth(line - 1).click()
        self._page.keyboard.type(text)
        self._page.get_by_label("A note, or why you send it back").fill(reason)
        self._press("Send back", f"Sent bd-{name} back, with 1 note")

    def drop(self, name):
        self._page.goto(f"/issues/bd-{name}")
        self._page.locator("#ask-close summary").click()
        self._press("Close issue", "its change is not merged")
        self._page.locator("#ask-drop summary").click()
        self._press("Drop issue", f"Dropped bd-{name}")

    def _press(self, button, answer):
        self._page.get_by_role("button", name=button, exact=True).click()
        expect(self._page.locator("#notices")).to_contain_text(answer)


def test_ten_changes_are_reviewed_in_a_browser(pools, ana, bob, serve, visit):
    page = visit(serve(bob))
    morning.play(pools, ana, bob, AtBoard(page))
    page.goto("/needs-you")
    expect(page.locator(".needs .title")).to_have_text(["stranded"])
    page.get_by_role("button", name="Go on without it").click()
    expect(page.locator("article")).to_have_class("panel settled")
