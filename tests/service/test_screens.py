"""The kiosk and the console in Chromium. SCREENSHOTS=folder keeps a picture of each step."""

import json
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from helpers.serving import door, running
from irislatch.vision.images import read_gray

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-gpu",
]
HOSTILE = "<script>alert(1)</script><img src=x>"

pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium"),
    pytest.mark.xdist_group("browser"),
]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}, has_touch=True) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1", "data:", "blob:")) or faults.append(r),
        )
        yield page
        assert faults == []


@pytest.fixture
def service(store, webcam):
    with running(store, camera="0") as service:
        yield service


def shoot(page, name):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), (
        "it scrolls sideways"
    )
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def says(page, text):
    expect(page.get_by_role("status").filter(has_text=text)).to_be_visible()


def test_pairing_gives_no_admin_rights_and_lasts_until_revoked(page, service):
    page.goto(f"{service.url}/kiosk")
    shoot(page, "pairing")
    for key, text in (
        (service.keys["verify"], "not an admin key"),
        (service.keys["admin"], "Look into the camera"),
    ):
        page.get_by_label("Admin key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_text(text)).to_be_visible()
    page.reload()
    says(page, "Look into the camera")
    (kept,) = page.evaluate("Object.values(localStorage)")
    assert (
        service.nobody.get("/v1/subjects", headers={"Authorization": f"Bearer {kept}"}).status_code
        == 403
    )
    with service.verifier.store.writing("test") as records:
        records.api_keys.revoke(records.api_keys.find(kept).name)
    expect(page.get_by_text("Pair this kiosk")).to_be_visible()


def test_walking_up_is_enough_and_nothing_of_it_stays(page, service, webcam, eye):
    service.verifier.enroll(HOSTILE, eye(1))
    page.goto(f"{service.url}/kiosk#key={service.keys['kiosk']}")
    for changes, hint in (
        ({"radius": 36, "blur": 0.5}, "Come closer"),
        ({"blur": 5}, "Hold still"),
    ):
        webcam.show(eye(1, 1, **changes))
        says(page, hint)
    shoot(page, "hint")
    webcam.show(eye(1, 1))
    says(page, f"Welcome {HOSTILE}")
    shoot(page, "match")
    says(page, "Please step back")
    webcam.show(None)
    says(page, "Look into the camera")
    assert ("alert(1)" in page.content(), "key" in page.url) == (False, False)
    webcam.show(eye(2))
    says(page, "Not recognized")
    shoot(page, "no-match")


def test_a_picture_is_asked_to_blink_and_then_refused(page, service, webcam, eye):
    service.verifier.enroll("s-1", eye(1))
    page.goto(f"{service.url}/kiosk#key={service.keys['kiosk']}")
    webcam.play([read_gray(eye(1, 1))])
    says(page, "Please blink")
    expect(page.locator("#kiosk")).to_have_css("background-color", "rgb(255, 255, 255)")
    shoot(page, "blink")
    says(page, "look into the camera yourself")
    assert service.verifier.admin.audit()[0].detail == "not_live"


def test_by_id_with_touch_in_portrait_and_with_a_keyboard(page, store, webcam, eye):
    with (
        door(500) as jammed,
        running(store, camera="0", kiosk_identify=False, **jammed.settings) as service,
    ):
        service.verifier.enroll("42", eye(1))
        webcam.show(eye(1, 1))
        page.set_viewport_size({"width": 600, "height": 1024})
        page.goto(f"{service.url}/kiosk#key={service.keys['kiosk']}")
        says(page, "Enter your ID to begin")
        for label in ("Use my ID", "4", "7", "Delete", "2"):
            page.get_by_role("button", name=label, exact=True).tap()
        shoot(page, "keypad")
        page.get_by_role("button", name="Continue").tap()
        says(page, "The door did not open")
        shoot(page, "door")
        page.keyboard.type("43\n")
        says(page, "Not recognized")
        assert service.kiosk.post("/v1/kiosk/attempt").status_code == 403
        webcam.is_plugged = False
        says(page, "The camera is not working")
        webcam.is_plugged = True
        says(page, "Enter your ID to begin")
        assert len(jammed.calls) == 1


def test_the_operators_day(page, service, webcam, eye):
    def click(name):
        page.get_by_role("button", name=name, exact=True).click()

    service.verifier.enroll(HOSTILE, eye(2), expires="2040-01-01")
    page.goto(f"{service.url}/console")
    page.get_by_label("Admin key").fill(service.keys["admin"])
    click("Sign in")
    click("Enroll")
    webcam.show(eye(1))
    page.get_by_label("ID", exact=True).fill("=1+1")
    page.get_by_label("Consent notice").fill("Lobby notice, v2")
    click("Capture left eye")
    assert len(service.verifier.subjects()) == 1, "it enrolled without consent"
    page.get_by_label("has read the notice").check()
    click("Capture left eye")
    says(page, "=1+1 is enrolled")
    assert page.get_by_label("Left eye", exact=True).evaluate("meter => meter.value") > 50
    shoot(page, "enroll")

    for _ in range(5):
        service.verify.post("/v1/verify", params={"subject": "=1+1"}, content=eye(3).read_bytes())
    click("People")
    expect(page.get_by_role("cell", name=HOSTILE, exact=True)).to_be_visible()
    shoot(page, "people")
    page.get_by_label("Search by ID").fill("1+")
    expect(page.get_by_role("row")).to_have_count(2)
    click("Unlock =1+1")
    says(page, "Unlocked")
    with page.expect_download() as saved:
        click("Export =1+1")
    assert json.loads(saved.value.path().read_text())["consent"]["notice"] == "Lobby notice, v2"
    click("Audit log")
    with page.expect_download() as saved:
        click("Download CSV")
    assert '"\'=1+1"' in saved.value.path().read_text()
    shoot(page, "audit")
    click("Health")
    expect(page.get_by_text("0: working")).to_be_visible()
    shoot(page, "health")
    click("People")
    for choice, left in (("Keep", 2), ("Erase", 1)):
        click("Erase =1+1")
        click(choice)
        expect(page.get_by_role("row")).to_have_count(left)
    assert len(service.verifier.subjects()) == 1
    click("Sign out")
    expect(page.get_by_label("Admin key")).to_be_visible()
