"""The page of `treadle web` in Chromium, which can reach nothing but that server."""

import importlib
import json
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import support
from support import LOOPBACK, Json, Place, expect

PLAYWRIGHT = "playwright==1.65.2"
PATIENCE_MS = 60_000
PAGE_BYTES = 40_000
OFFLINE = ("--no-proxy-server", f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}")
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}

# Playwright is installed when the suite runs, so its types are not there to be checked.
Page = Any


def chromium() -> str:
    return support.debian_program("chromium", "chromium")


def playwright() -> Any:  # noqa: ANN401
    packages = support.pip_install(PLAYWRIGHT).parents[1].glob("lib/*/site-packages")
    sys.path.extend(str(folder) for folder in packages if str(folder) not in sys.path)
    return importlib.import_module("playwright.sync_api")


@dataclass
class Site:
    place: Place
    link: str
    browser: Any
    servers: list[subprocess.Popen[bytes]]
    problems: list[str] = field(default_factory=list)

    def tab(self, link: str | None = None, /, **options: object) -> Page:
        page = self.browser.new_context(**options).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on("dialog", lambda dialog: self.problems.append(dialog.message))
        page.on("console", lambda it: self.problems.extend(re.findall(".*Policy.*", it.text)))
        page.goto(link or self.link)
        return page

    def stop(self) -> None:
        support.stop(self.servers.pop())

    def start(self, replies: Sequence[Json | str]) -> None:
        """Starts the server, on the port that it had if it has run before."""
        script = self.place.home / "script.json"
        script.write_text(json.dumps(replies))
        port = self.link.split(":")[2].split("/")[0] if self.link else "0"
        arguments = ("web", "--port", port, "--provider", "script", "--model", str(script))
        server = subprocess.Popen(
            [support.TREADLE, *arguments],
            cwd=self.place.project,
            env=self.place.env,
            stdout=subprocess.PIPE,
        )
        self.servers.append(server)
        assert server.stdout
        self.link = server.stdout.readline().decode().strip()


@contextmanager
def site(replies: Sequence[Json | str]) -> Iterator[Site]:
    program, api = chromium(), playwright()
    with support.scratch({}) as place, api.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=OFFLINE)
        running = Site(place, "", browser, [])
        try:
            running.start(replies)
            yield running
            browser.close()
            expect(not running.problems, f"the page reported {running.problems}")
        finally:
            while running.servers:
                running.stop()


def calling(name: str, **arguments: object) -> Json:
    return {"calls": [{"name": name, "arguments": arguments}]}


def say(page: Page, message: str) -> None:
    page.locator("#title:not(:empty)").wait_for()
    page.get_by_label("Message", exact=True).fill(message)
    page.locator("#send").click()


def sees(page: Page, text: str, within: str = "#log") -> None:
    page.locator(within).get_by_text(text).first.wait_for()


def is_ready(page: Page) -> None:
    """Waits until nothing ignores input for having just appeared."""
    page.wait_for_selector("[aria-disabled]", state="detached")


def session_link(running: Site, page: Page) -> str:
    return f"{running.link}#{page.url.split('#')[1]}"


def test_two_tabs_race_for_one_approval() -> None:
    with site([calling("shell", command="echo ran >> log"), "All done"]) as running:
        winner = running.tab()
        say(winner, "Run it")
        sees(winner, "Allow bash?")
        loser = running.tab(session_link(running, winner))
        sees(loser, "Allow bash?")

        # Both have clicked before either answer arrives.
        held: list[Any] = []
        loser.route("**/api", lambda route: held.append(route), times=1)
        with loser.expect_response(lambda it: "permission" in (it.request.post_data or "")) as late:
            loser.get_by_role("button", name="Deny").click()
            winner.get_by_role("button", name="Allow", exact=True).click()
            sees(loser, "All done")
            held[0].continue_()
        expect(late.value.json()["error"]["code"] == -32002, "the loser was not told so")
        sees(loser, "Allowed once · Already resolved")
        expect(loser.locator("#trouble").is_hidden(), "the loser shows a failure")
        expect("Already resolved" not in winner.inner_text("#log"), "the winner lost too")
        expect((running.place.project / "log").read_text() == "ran\n", "it did not run once")


def test_text_stays_text_and_the_page_is_small_and_local() -> None:
    markup = "<img src=x onerror=alert(1)><script>alert(2)</script>"
    answer = f"# T\n{markup} **b** `c` [j](javascript:alert(3)) ![i](/icon.svg)\n\n- a\n  - b\n\n"
    answer += "|x|y|\n|-|-|\n|1|2|\n\n```\n<b>code</b>\n```\n" + ">" * 500 + " end"
    write = calling("write", path="<i>.txt", content=f"{markup}\u202e\n")
    with site([write, answer]) as running:
        page = running.tab()
        say(page, markup)
        sees(page, f"+{markup}\\u{{202e}}", ".ask")
        page.get_by_role("button", name="Allow", exact=True).click()
        sees(page, " end")
        for _ in ("as it streams", "from the journal"):
            made = page.locator("#log, #sessions").locator("img, script, i, [href^=javascript]")
            expect(made.count() == 0, "text became markup")
            for shape in ("h2", "strong", "code", "li li", "td", "pre"):
                expect(page.locator(f".reply {shape}").count(), f"Markdown has no {shape}")
            expect(page.locator(".tool .diff .add").count() == 1, "the diff is not shown")
            page.reload()
            sees(page, " end")
        entries = page.evaluate("performance.getEntries().map((entry) => entry.toJSON())")
        loaded = [it for it in entries if "decodedBodySize" in it]
        origin = running.link.split("?")[0]
        expect(all(it["name"].startswith(origin) for it in loaded), "it asked another site")
        files = [it for it in loaded if not re.search("/(api|events)", it["name"])]
        expect(sum(it["decodedBodySize"] for it in files) <= PAGE_BYTES, "the page is too large")
        expect("token" not in page.url, "the token stays in the address bar")


def test_the_keyboard_is_enough_to_answer_queue_and_stop() -> None:
    question = calling("ask_user", questions=[{"question": "Which?", "options": ["Red", "Blue"]}])
    last = {"text": "Second answer", "usage": {"input": 1200, "output": 34}}
    with site([question, {"text": "Thinking aloud", "fault": "stall"}, last]) as running:
        page = running.tab()
        sees(page, "New session", "h1")
        page.keyboard.type("Start\n")
        sees(page, "Which?", ".ask")
        is_ready(page)
        for key in ("Tab", "ArrowDown", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        sees(page, "Answered: Blue")
        sees(page, "Thinking aloud")
        page.keyboard.type("Kept\nDropped\n")
        sees(page, "Dropped", "#queue")
        is_ready(page)
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("Enter")
        page.get_by_text("Dropped").wait_for(state="detached")
        page.keyboard.press("Escape")
        sees(page, "Second answer")
        sees(page, "1.2K in · 34 out", "#usage")
        said = page.locator(".user").all_inner_texts()
        expect(said == ["Start", "Kept"], f"the messages are {said}")
        sees(page, "Interrupted")


class Relay:
    """Stands between the browser and the server, so that a test can cut the line."""

    def __init__(self, port: int) -> None:
        self.port, self.listener = port, socket.create_server((LOOPBACK, 0))
        self.sockets: list[socket.socket] = []
        self.is_up = True
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            near = self.listener.accept()[0]
            if not self.is_up:
                near.close()
                continue
            far = socket.create_connection((LOOPBACK, self.port))
            self.sockets += (near, far)
            for ends in ((near, far), (far, near)):
                threading.Thread(target=self.copy, args=ends, daemon=True).start()

    @staticmethod
    def copy(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def cut(self) -> None:
        self.is_up = False
        for end in self.sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def test_a_lost_connection_and_a_reload_lose_nothing() -> None:
    words = " ".join(f"w{number}" for number in range(200))
    first = {**calling("shell", command="true"), "text": "Before"}
    with site([first, {"text": words, "fault": "stall"}]) as running:
        port = running.link.split(":")[2].split("/")[0]
        relay, direct = Relay(int(port)), running.tab()
        say(direct, "Go")
        sees(direct, "Allow bash?")
        relayed = f":{relay.listener.getsockname()[1]}/"
        page = running.tab(session_link(running, direct).replace(f":{port}/", relayed))
        sees(page, "Allow bash?")
        say(direct, "Later")
        sees(page, "Later", "#queue")
        relay.cut()
        sees(page, "connection is lost", "#trouble")
        direct.get_by_role("button", name="Allow", exact=True).click()
        sees(direct, "w199")
        relay.is_up = True
        for _ in ("after the loss", "after a reload"):
            sees(page, "w199")
            replies = [text.strip() for text in page.locator(".reply").all_inner_texts()]
            expect(replies == ["Before", words], f"the replies are {replies}")
            expect(page.locator(".tool.done").count() == 1, "the call is not shown once")
            expect(page.locator("#trouble").is_hidden(), "it still shows the loss")
            sees(page, "Later", "#queue")
            page.reload()


def test_a_phone_reviews_a_plan_and_a_wrong_token_is_explained() -> None:
    plan = calling("propose_plan", title="Two steps", plan=f"1. One\n2. `{'long' * 60}`")
    with site([plan, "Carried out"]) as running:
        page = running.tab(**PHONE, color_scheme="dark")
        sees(page, "New session", "h1")
        page.get_by_label("Mode", exact=True).select_option("plan")
        say(page, "Plan it")
        page.get_by_role("button", name="Approve plan").tap()
        sees(page, "Carried out")
        expect(page.input_value("#mode") == "build", "the mode was not taken on")
        widths = page.evaluate(
            "[...document.querySelectorAll('body, #scroll')].map((it) => it.scrollWidth)"
        )
        expect(max(widths) <= 390, f"the page is {widths} wide")
        page.get_by_role("button", name="Sessions").tap()
        page.get_by_role("link", name="New").first.tap()
        sees(page, "What shall we work on?", "#welcome")
        page.get_by_role("button", name="Sessions").tap()
        page.get_by_role("link", name="Plan it").tap()
        sees(page, "Carried out")
        sees(running.tab(running.link + "0"), "it holds the token", "#trouble")
