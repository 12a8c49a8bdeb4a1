"""`sltunet serve`, in a real browser."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from helpers import ROOT
from test_pose_model import pose_run  # noqa: F401
from test_recordings import write_pose_talk, write_video_talk
from test_report import browser  # noqa: F401

import sltunet_fairseq
from sltunet_fairseq.corpora.cues import read_cues

# The server says so, and fails, if it looks up or calls any other machine.
WATCHED = """
import sys
def watch(event, arguments):
    host = arguments[0] if event == "socket.getaddrinfo" else None
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    if host not in (None, "127.0.0.1", b"127.0.0.1", "localhost"):
        print("LEAVES LOOPBACK", host, flush=True)
        raise OSError(host)
sys.addaudithook(watch)
from sltunet_fairseq.cli import main
main()
"""


@contextmanager
def served(browser, model):  # noqa: F811
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, problems = f"http://127.0.0.1:{port}/", []
    command = [sys.executable, "-c", WATCHED, "serve", str(model), "--port", str(port), "--max-upload", "1"]
    scratch = TemporaryDirectory()
    variables = os.environ | {"TMPDIR": scratch.name}
    server = subprocess.Popen(
        command, cwd=ROOT, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )

    def stays_here(route):
        if route.request.url.startswith(address):
            return route.continue_()
        problems.append(route.request.url)
        return route.abort()

    try:
        while address not in (line := server.stdout.readline()):
            assert line and "LEAVES LOOPBACK" not in line and "Traceback" not in line
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.route(lambda url: not url.startswith(address), stays_here)
        page.goto(address)
        yield page
        page.close()
    finally:
        server.terminate()
        said = server.communicate()[0]
    with scratch:
        assert not list(Path(scratch.name).glob("sltunet-serve-*"))
    assert not problems
    assert "LEAVES LOOPBACK" not in said and "Traceback" not in said


def translate(page, file, shows):
    if (clear := page.locator("#recording").get_by_label("Clear")).count():
        clear.click()
    page.locator("#recording input[type=file]").set_input_files(file)
    page.locator("#recording .download").wait_for()
    page.get_by_role("button", name="Translate the recording").click()
    page.locator(shows).first.wait_for()


def test_bad_input_a_video_and_typed_glosses(browser, model, tmp_path):  # noqa: F811
    model, video, _ = write_video_talk(model, tmp_path)
    (tmp_path / "<b>broken.npy").write_text("no array")
    (tmp_path / "large.npy").write_bytes(bytes(2**21))
    (tmp_path / "secret.txt").write_text("TODAY NORTH RAIN\n" * 3)
    loaded = sltunet_fairseq.load(model)
    with served(browser, model) as page:
        page.locator("#recording input[type=file]").set_input_files(tmp_path / "large.npy")
        page.get_by_text("exceed").first.wait_for()
        page.reload()

        translate(page, tmp_path / "<b>broken.npy", ".problem")
        assert "broken.npy" in page.inner_text(".problem") and "/" not in page.inner_text(".problem")

        translate(page, video, "video")
        page.wait_for_function("document.querySelector('video')?.readyState >= 2")
        page.locator(".time").nth(1).click()
        page.wait_for_function("document.querySelector('.subtitle').textContent")
        assert page.evaluate("document.querySelector('video').currentTime") == pytest.approx(4.96, abs=0.2)
        assert page.inner_text(".subtitle") == page.inner_text(".current .text")

        page.get_by_role("tab", name="Glosses").click()
        for typed in (str(tmp_path / "secret.txt"), "TODAY NORTH RAIN\n<img src=x>"):
            page.get_by_label("Glosses, one sentence to a line").fill(typed)
            page.get_by_role("button", name="Translate the glosses").click()
            wanted = loaded.translate([sltunet_fairseq.Line(line) for line in typed.splitlines()])
            page.wait_for_function("n => document.querySelectorAll('.sentence').length == n", arg=len(wanted))
            assert page.locator(".sentence .text").all_inner_texts() == wanted
        assert page.locator(".alternative").count() > 0


def test_a_pose_file_plays_and_downloads(browser, pose_run, tmp_path):  # noqa: F811
    path, _ = write_pose_talk(tmp_path / "talk.pose")
    wanted = sltunet_fairseq.load(pose_run / "run").decode_recording(path)
    with served(browser, pose_run / "run") as page:
        translate(page, path, "canvas")
        assert page.locator(".sentence .text").all_inner_texts() == [result.text for result in wanted]
        assert page.locator(".gloss").all_inner_texts() == [span.gloss for each in wanted for span in each.glosses]
        picture = "document.querySelector('canvas').toDataURL()"
        empty_room = page.evaluate(picture)
        page.locator(".time").first.click()
        page.get_by_role("button", name="Play").click()
        page.locator(".sentence.current").nth(0).wait_for()
        page.wait_for_function(f"empty => {picture} != empty", arg=empty_room)
        page.wait_for_function("document.querySelector('[aria-label=Time]').value > 63")

        with page.expect_download() as download:
            page.locator("a[download='talk.srt']").click()
        assert [cue.text for cue in read_cues(download.value.path())] == [[result.text] for result in wanted]
