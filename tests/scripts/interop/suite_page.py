"""What people do to the page of `treadle web` by accident, in Chromium."""

from suite_chromium import PHONE, Page, calling, is_ready, say, sees, session_link, site
from support import Json, expect


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).click()


def outline(page: Page) -> list[str]:
    return [*page.locator("#log > :visible").all_inner_texts(), page.input_value("#mode")]


def test_a_second_click_or_an_arrow_key_answers_nothing() -> None:
    write = calling("write", path="a.txt", content="a\n")["calls"]
    remove = calling("shell", command="rm README.md")["calls"]
    with site([{"calls": write + remove}, "Done"]) as running:
        readme = running.place.project / "README.md"
        readme.write_text("Read me")
        page = running.tab()
        page.clock.install()
        say(page, "Go")
        sees(page, "Allow write?")
        for message in ("First", "Second"):
            say(page, message)
            sees(page, message, "#queue")
        is_ready(page)
        page.focus("#mode")
        page.keyboard.press("ArrowDown")
        expect(page.input_value("#mode") == "build", "an arrow key changed the mode")
        page.get_by_label("Message", exact=True).focus()

        # The clock stands still, so the second click comes within the moment however slow this is.
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
        page.get_by_role("button", name="Remove").first.dispatch_event("click")
        page.locator("#queue").get_by_text("First").wait_for(state="detached")
        page.get_by_role("button", name="Remove").dispatch_event("click")
        page.get_by_role("button", name="Allow", exact=True).dispatch_event("click")
        sees(page, "Allow bash?")
        page.get_by_role("button", name="Allow", exact=True).dispatch_event("click")
        page.locator("#mode").evaluate("(it) => (it.value = 'danger')")
        page.locator("#mode").dispatch_event("change")
        page.clock.resume()
        is_ready(page)
        sees(page, "Second", "#queue")
        # Esc in the open list counts as a choice, and so the page asks before it acts on one.
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.focus("#mode")
        with page.expect_event("dialog"):
            for key in [*["ArrowDown"] * 4, "Escape"]:
                page.keyboard.press(key)
        expect("may approve" in running.problems.pop(), "the page did not ask")
        press(page, "Deny")
        sees(page, "Done")
        expect(readme.exists() and page.input_value("#mode") == "build", "it was answered unseen")


def test_plans_denials_and_the_mode_outlast_a_reload_and_a_restart() -> None:
    plans = [calling("propose_plan", title=it, plan=f"Step of {it}") for it in ("Old", "New")]
    replies: list[Json | str] = [
        calling("shell", command="touch x"),
        "Refused",
        *plans,
        "Carried out",
    ]
    with site(replies) as running:
        page = running.tab()
        say(page, "Try")
        press(page, "Deny")
        sees(page, "Refused")
        is_ready(page)
        page.select_option("#mode", "plan")
        for title in ("Old", "New"):
            say(page, f"Plan {title}")
            sees(page, f"Step of {title}")
            page.locator("#stop").wait_for(state="hidden")
        sees(page, "Replaced by a newer plan")
        before = [it for it in outline(page) if it != "Denied"]
        running.stop()
        running.start(replies)
        page = running.tab(session_link(running, page))
        sees(page, "Step of New")
        sees(page, "Waiting for you", "#sessions")
        expect(outline(page) == before, f"{before} became {outline(page)}")
        expect("denied" in page.inner_text(".tool"), "the call does not read as denied")
        press(page, "Approve plan")
        for _ in ("at once", "after a reload"):
            sees(page, "Carried out")
            sees(page, "Approved", ".ask:has-text('Step of New')")
            page.reload()


def test_sessions_are_managed_and_keep_their_drafts() -> None:
    with site(["Answer"]) as running:
        page = running.tab()
        box = page.get_by_label("Message", exact=True)
        say(page, "Hello")
        sees(page, "Answer")
        box.fill("Half a thought")
        page.locator("#new").click()
        sees(page, "New session", "h1")
        expect(box.input_value() == "", "the draft followed to another session")
        page.get_by_role("link", name="Hello").click()
        page.reload()
        sees(page, "Answer")
        expect(box.input_value() == "Half a thought", "the draft is lost")
        press(page, "Manage this session")
        page.get_by_label("Title").fill("Renamed")
        press(page, "Rename")
        sees(page, "Renamed", "#sessions")
        press(page, "Manage this session")
        press(page, "Archive")
        sees(page, "New session", "h1")
        page.get_by_text("Archived").click()
        page.locator("#archived").get_by_text("Renamed").click()
        sees(page, "Answer")
        press(page, "Manage this session")
        press(page, "Restore")
        sees(page, "Renamed", "#sessions")
        for name in ("Manage this session", "Delete", "Really delete?"):
            press(page, name)
        page.get_by_role("link", name="Renamed").wait_for(state="detached")


def test_a_phone_signals_a_waiting_prompt_and_wraps_its_diff() -> None:
    with site([calling("write", path="a.txt", content="word " * 60)]) as running:
        page = running.tab(**PHONE)
        say(page, "Go")
        sees(page, "Allow write?")
        expect(page.locator("#state").bounding_box()["height"] > 10, "the state is not shown")
        page.set_viewport_size({"width": 360, "height": 740})
        is_cut = "(it) => it.scrollWidth > it.clientWidth"
        expect(not page.locator("#composer").evaluate(is_cut), "the buttons do not fit")
        expect(not page.locator(".diff").evaluate(is_cut), "a line of the diff is cut")
        other = running.tab(**PHONE)
        other.locator("#menu.asking").wait_for()
        press(other, "Sessions")
        sees(other, "Waiting for you", "#sessions")


def test_text_does_not_change() -> None:
    plain = "src/**/*.rs and lib/**/*.rs, *.c or *.h, **/a/** and 2*3*4, f(**kwargs, **rest)"
    plain += r" in C:\dir\_build, \d+\.\d+ and \(x\)"
    address = "https://example.test/wiki/Tree_(graph)"
    answer = f"{plain}\n\n|a|b|\n|-|-|\n|`a || b`|c|\n\n[link]({address}) ({address}) **bold**."
    answer += "\n\n1. one\n7. seven"
    edit = calling("edit", path="a.sql", old_string="-- comment\n", new_string="")
    with site([edit, answer]) as running:
        (running.place.project / "a.sql").write_text("-- comment\nselect 1;\n")
        page = running.tab()
        say(page, "Go")
        sees(page, "--- comment", ".cut")
        press(page, "Allow")
        sees(page, "bold", "strong")
        sees(page, "+0 \N{MINUS SIGN}1")
        expect(page.inner_text(".reply p") == plain, page.inner_text(".reply p"))
        expect(page.locator("td").all_inner_texts() == ["a || b", "c"], "a cell was split")
        expect(page.locator("li[value='7']").count() == 1, "a list was numbered anew")
        links = [it.get_attribute("href") for it in page.locator(".reply a").all()]
        expect(links == [address] * 2, f"the links are {links}")


def test_an_empty_answer_is_refused_and_a_banner_goes_with_its_cause() -> None:
    question = calling("ask_user", questions=[{"question": "Which?", "options": ["Red", "Blue"]}])
    with site([question, "Thanks"]) as running:
        page = running.tab()
        say(page, "Go")
        page.get_by_label("Your own answer").fill("  ")
        press(page, "Answer")
        sees(page, "Choose or type an answer")
        page.get_by_label("Blue").check()
        page.route("**/api", lambda route: route.abort(), times=1)
        press(page, "Answer")
        sees(page, "Check that Treadle is still running", "#trouble")
        press(page, "Answer")
        sees(page, "Thanks")
        page.locator("#trouble").wait_for(state="hidden")


def test_a_message_comes_back_if_another_process_has_the_session() -> None:
    with site(["Answer", {"text": "Half", "fault": "stall"}]) as running:
        page = running.tab()
        say(page, "Hello")
        sees(page, "Answer")
        page.locator("#stop").wait_for(state="hidden")
        script = f"--model={running.place.home / 'script.json'}"
        with running.place.start("serve", "--provider=script", script, "--continue") as other:
            other.send(op="user_message", content="Mine")
            next(it for it in other.events() if it["type"] == "assistant_delta")
            say(page, "A careful message")
            sees(page, "in use by another process")
            box = page.get_by_label("Message", exact=True)
            expect(box.input_value() == "A careful message", "the message is lost")


def test_a_new_sessions_mode_outlasts_a_reload() -> None:
    with site(["Answer"]) as running:
        page = running.tab()
        page.locator("#model option").first.wait_for(state="attached")
        page.select_option("#mode", "plan")
        page.reload()
        page.locator("#mode option[value=plan]:checked").wait_for(state="attached")
