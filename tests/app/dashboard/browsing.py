"""Steps that the browser tests share."""

from playwright.sync_api import expect

from tests.support import RATE, bridge

HOSTILE = "<img src=x onerror=alert(1)>'\"</script>"


def sign_in(page, token, path="/"):
    page.goto(path)
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def press(page, name, then):
    page.get_by_role("button", name=name, exact=True).first.click()
    expect(page.locator("main")).to_contain_text(then, timeout=20_000)


def scope_file(label, names="u_ab,u_bc,u_ca", timed=True):
    """The line voltages of a bridge as CSV, under these names."""
    rows = zip(*bridge(label).values(), strict=True)
    lines = (f"{k / RATE:.8f}," * timed + ",".join(f"{value:.2f}" for value in row) for k, row in enumerate(rows))
    return "\n".join(["time_s," * timed + names, *lines])
