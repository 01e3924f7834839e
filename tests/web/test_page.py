"""The page in headless Chromium."""

import re

import pytest
from playwright.async_api import expect

from tests.support.media import ffmpeg
from tests.support.rooms import until

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)

FAKE_DEVICES = "--use-fake-device-for-media-stream"
BRIGHTNESS = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.reduce((sum, value, index) => sum + (index % 4 < 3) * value, 0) / data.length;
}"""


async def test_a_real_clip_as_the_camera(shared, tmp_path, serve, browse, engine, events):
    clip = shared / "data" / "av-scenes" / "02_pair.mp4"
    video = ffmpeg(tmp_path / "camera.mjpeg", "-i", clip, "-r", 30, "-q:v", 4)
    audio = ffmpeg(tmp_path / "microphone.wav", "-i", clip, "-ar", 48000)
    tab = await browse(
        (await serve()).url,
        FAKE_DEVICES,
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={video}",
        f"--use-file-for-fake-audio-capture={audio}",
    )
    await expect(tab.get_by_text("Nobody is here yet")).to_be_visible()
    await tab.get_by_role("button", name="Use my camera and microphone").click()

    await expect(tab.locator(".tile .name")).to_have_text("guest-1")
    await expect(tab.locator(".face")).to_have_text([re.compile(r"face \d+ · [01]\.\d\d")] * 2)
    await tab.get_by_role("button", name="Enrol my voice").click()
    await expect(tab.get_by_role("alert")).to_contain_text("Read aloud")
    await expect(tab.locator(".tile .note")).to_have_text("you · voice enrolled")
    for kind in ("speech_started", "speech_ended", "face_started", "enrolled"):
        await expect(tab.locator(f"li[data-type={kind}]").first).to_contain_text("guest-1")
    await expect(tab.locator("#events")).to_contain_text("close: guest-1 · face")
    for canvas in ("#programme canvas", ".tile canvas", "#timeline canvas"):
        assert await tab.locator(canvas).evaluate(BRIGHTNESS) > 10

    await tab.get_by_role("button", name="Turn my camera off").click()
    await expect(tab.locator(".tile")).to_have_count(0)
    kinds = [event.type for event in events]
    assert kinds.count("speech_started") == kinds.count("speech_ended")
    await tab.get_by_role("button", name="Use my camera and microphone").click()
    assert (await until(engine.floor.participants))[0].enrolled is None


async def test_a_refused_permission_is_explained(serve, browse):
    tab = await browse((await serve()).url, FAKE_DEVICES, "--use-fake-ui-for-media-stream=deny")
    await tab.get_by_role("button", name="Use my camera and microphone").click()
    await expect(tab.get_by_role("alert")).to_contain_text("permission was refused")
    await expect(tab.get_by_role("button", name="Use my camera and microphone")).to_be_enabled()


async def test_names_stay_text_and_a_pin_reaches_the_director(serve, browse, engine):
    name = '<img src="x" id="markup"> & "quotes"'
    engine.join(name)
    engine.join("__proto__")
    tab = await browse((await serve()).url)
    await expect(tab.locator(".tile .name")).to_have_text([name, "__proto__"])
    await tab.get_by_role("button", name="Pin").first.click()
    await expect(tab.locator("#shot span")).to_have_text(f"close: {name}")
    await expect(tab.locator("#events li").first).to_contain_text(name)
    await expect(tab.locator("#markup")).to_have_count(0)
    await tab.get_by_role("button", name="Release").click()
    await until(lambda: engine.floor.director.pinned is None)


async def test_the_link_with_its_token_works_and_survives_a_reload(serve, browse):
    tab = await browse((await serve(token="a token & of some length")).url)
    await expect(tab.get_by_role("status")).to_have_text("Live")
    assert "token" not in tab.url
    await tab.reload()
    await expect(tab.get_by_role("status")).to_have_text("Live")
