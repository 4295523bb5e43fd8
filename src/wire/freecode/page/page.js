// Shows one session from its journal, then keeps it current from the events.
import { diff, diffLines, h, markdown, set, visible } from "./text.js";

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((node) => [node.id, node]));
const token = new URLSearchParams(location.search).get("token") ?? localStorage.token;
if (token) localStorage.token = token;
history.replaceState(null, "", location.pathname + location.hash);

const UNAUTHORIZED = -32001, RESOLVED = -32002, UNREACHABLE = -1, TURNS = 30;
/** What has just appeared or moved ignores input for this long, so a double click answers once. */
const HOLD_MS = 700;
/** The page calls these by itself, so their success mends nothing that the user has tried. */
const BACKGROUND = ["session.list", "models.list", "graph.explore"];
const LOST = "The connection is lost. Check that Treadle is still running; this page keeps trying.";
/** What these say is in the journal too, so seeing one twice does no harm. */
const DURABLE = ["user_message", "text", "thinking", "tool_start", "tool_complete", "call_denied"];
const DECISIONS = {
  "allow-once": "Allowed once",
  "allow-session": "Allowed for this session",
  "allow-project": "Allowed in this project",
  "allow-always": "Allowed everywhere",
  deny: "Denied",
};
let config = {}, sessions = [], view = {}, isPinned = true;

async function api(method, params) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
  const response = await fetch("api", { method: "POST", headers: { Authorization: `Bearer ${token}` }, body })
    .catch(() => Promise.reject({ code: UNREACHABLE, message: LOST }));
  const isJson = response.headers.get("content-type") == "application/json";
  const { result, error } = isJson ? await response.json() : { error: { message: await response.text() } };
  if (error) throw error;
  if (!BACKGROUND.includes(method)) trouble("");
  return result;
}

function trouble(text) {
  set(ui.trouble, { textContent: text, hidden: !text });
}
addEventListener("unhandledrejection", (event) => {
  const { code, message } = event.reason;
  trouble(code == UNAUTHORIZED ? "Open the link that Treadle printed when it started: it holds the token." : message);
  if (code) event.preventDefault();
});

function hold(...controls) {
  for (const control of controls) {
    clearTimeout(control.timer);
    set(control, { ariaDisabled: true, timer: setTimeout(() => (control.ariaDisabled = null), HOLD_MS) });
  }
}
const holdPrompts = () => hold(ui.mode, ...ui.log.querySelectorAll(".ask button"));
addEventListener("click", (event) => event.target.ariaDisabled && event.stopPropagation(), true);

const button = (label, onclick, kind = "button") => set(h(kind, label), { type: "button", onclick });
const field = (label, value = "") => set(h("input"), { type: "text", placeholder: label, ariaLabel: label, value });
const short = (count) => Intl.NumberFormat("en", { notation: "compact" }).format(count);
const note = (text, kind = "info") => ui.log.append(h(`p.note.${kind}`, text));

/** The entry with this key, which `make` adds if it is new. */
function entry(key, make) {
  if (!view.entries.has(key)) view.entries.set(key, ui.log.appendChild(make()));
  return view.entries.get(key);
}

const thought = (text) => h("details.thought", h("summary", "Thinking"), h("div", text));

function draft(kind, delta) {
  const node = (view.drafts[kind] ??= set(ui.log.appendChild(kind == "text" ? h("div.reply") : thought()), { source: "" }));
  node.source += delta;
  node.frame ||= requestAnimationFrame(() => {
    node.frame = 0;
    if (kind == "text") node.replaceChildren(...markdown(node.source));
    else node.lastChild.textContent = node.source;
  });
}

function dropDraft(kind) {
  view.drafts[kind]?.remove();
  delete view.drafts[kind];
}

function subject(args) {
  const first = args.command ?? args.filePath ?? args.pattern ?? args.questions?.[0]?.question ?? Object.values(args)[0];
  return typeof first == "string" ? visible(first) : "";
}

function tool({ toolCallId, toolName, args = {} }, state) {
  const card = entry(`call ${toolCallId}`, () => {
    const todos = [args.todos].flat().map((it) => it && `${{ completed: "✓", in_progress: "→" }[it.status] ?? "·"} ${it.content}`).join("\n");
    const given = todos || (args.command ? `$ ${subject(args)}` : "");
    const title = h("summary", h("b", toolName), h("code", subject(args)), h("small"));
    return set(h("details", title, h("pre", given), h("pre")), { open: !!todos, isList: !!todos });
  });
  if (!card.isOver) card.className = `tool ${state}`;
  // Its prompt stands for it.
  card.hidden = toolName == "question" ? state == "running" && !card.isOver : toolName == "propose_plan" && state != "failed";
  return card;
}

function finish(call, state = call.success ? "done" : call.denied ? "denied" : "failed") {
  const card = set(tool(call, state), { isOver: true });
  const lines = (kind) => diffLines(call.diff).filter((it) => it[0] == kind).length;
  card.querySelector("small").textContent = state != "done" ? state : call.diff ? `+${lines("add")} −${lines("cut")}` : "";
  // The title names the file, unless a patch has several.
  const hunks = call.toolName == "apply_patch" ? call.diff : call.diff?.slice(call.diff.indexOf("\n@@ ") + 1);
  card.lastChild.replaceWith(hunks ? diff(hunks) : h("pre", card.isList && call.success ? "" : call.result));
  card.open ||= call.toolName == "question" || !!call.diff && lines("add") + lines("cut") < 30;
}

function ask(key, ...content) {
  const card = entry(`ask ${key}`, () => set(h("section.ask", ...content), { tabIndex: -1 }));
  holdPrompts();
  // Focus goes to the card and not to a button, so that a stray key answers nothing.
  if (!ui.input.value) card.focus({ preventScroll: true });
}

function settle(key, outcome, isLate) {
  const card = view.entries.get(`ask ${key}`);
  if (!card) return;
  if (card.contains(document.activeElement)) ui.input.focus();
  set(card, { outcome: outcome ?? card.outcome, isLate: isLate ?? card.isLate });
  const text = [card.outcome, card.isLate && "Already resolved: your answer came too late"].filter(Boolean).join(" · ");
  const plan = card.querySelector(".reply");
  card.className = plan ? "ask settled" : "note verdict";
  card.replaceChildren(...(plan ? [card.firstChild, plan] : []), h("small", text));
  holdPrompts();
}

const answer = (key, method, params) =>
  api(method, params).catch((error) => (error.code == RESOLVED ? settle(key, null, true) : Promise.reject(error)));

function showUsage(input, output, context, cost) {
  const more = `${context ? ` · ${short(context)} in context` : ""}${cost ? ` · $${cost.toFixed(3)}` : ""}`;
  ui.usage.replaceChildren(`${short(input)} in · ${short(output)} out`, h("span", more));
}

const handlers = {
  turn_started() {
    view.isBusy = view.isOpen = true;
  },
  turn_ended() {
    set(view, { isBusy: false, drafts: {} });
  },
  done({ content }) {
    if (content != "Done" && content != view.error) note(content);
  },
  "session.error"({ error }) {
    note((view.error = error), "error");
    if (view.unheard) giveBack(view.unheard);
    view.unheard = null;
  },
  notice({ content, retry }) {
    if (retry) ["text", "thinking"].forEach(dropDraft);
    note(content);
  },
  user_message(it, _, images) {
    view.unheard = null;
    entry(`user ${it.messageId}`, () => h("div.user", it.content, images));
  },
  text_delta: ({ delta }) => draft("text", delta),
  thinking_delta: ({ delta }) => draft("thinking", delta),
  text(it, isOld) {
    if (!isOld) dropDraft("text");
    entry(`text ${it.messageId}`, () => h("div.reply", markdown(it.content)));
  },
  thinking(it, isOld) {
    if (!isOld) dropDraft("thinking");
    entry(`thinking ${it.messageId}`, () => thought(it.content));
  },
  tool_start: (call) => tool(call, "running"),
  call_progress(call) {
    const output = view.entries.get(`call ${call.toolCallId}`)?.lastChild;
    if (output) output.textContent = (output.textContent + call.delta).slice(-20000);
  },
  tool_complete: (call) => finish(call),
  call_denied: (call) => finish(call, "denied"),
  permission_asked({ requestId, suggestedRule, ...it }) {
    const rule = field("Rule", suggestedRule);
    const decide = (label, decision, kind) => button(label, () => {
      const editedRule = rule.value == suggestedRule ? undefined : rule.value;
      return answer(requestId, "permission.answer", { requestId, decision, editedRule });
    }, kind);
    const isPlain = it.diff || it.args.command || it.args.filePath;
    ask(requestId, h("b", `Allow ${it.toolName}${it.subagentId ? ` for ${it.subagentId}` : ""}?`), " ", h("small", visible(it.reason)),
      it.diff ? diff(it.diff) : h("pre", visible(isPlain ? it.description : JSON.stringify(it.args, null, 2))),
      h("footer", decide("Allow", "allow-once", "button.main"), decide("Deny", "deny")),
      suggestedRule && h("details", h("summary", "Allow and remember"), rule,
        h("footer", decide("For this session", "allow-session"), decide("In this project", "allow-project"), decide("Everywhere", "allow-always"))));
  },
  question_asked({ requestId, questions }) {
    const groups = questions.map((it, at) => h("fieldset", h("legend", h("b", it.question)), it.options.map(({ label, description }) => {
      const box = set(h("input"), { type: it.multiple ? "checkbox" : "radio", name: `${requestId} ${at}`, value: label });
      return h("label", box, ` ${label}`, h("small", description));
    }), field("Your own answer")));
    const given = (group) => [...group.querySelectorAll(":checked, [type=text]")].map((it) => it.value.trim()).filter(Boolean).join(", ");
    const lack = set(h("small.note.error"), { role: "alert" });
    const reply = () => {
      const answers = groups.map(given);
      if (answers.every(Boolean)) return answer(requestId, "question.answer", { requestId, answers });
      lack.textContent = "Choose or type an answer to each question, or skip.";
    };
    ask(requestId, groups, h("footer", button("Answer", reply, "button.main"),
      button("Skip", () => answer(requestId, "question.reject", { requestId })), lack));
  },
  plan({ id, title, content, status }) {
    if (view.plan != id) settle(view.plan, "Replaced by a newer plan");
    view.plan = status == "pending" ? id : null;
    const words = field("Notes, or what should change");
    const review = (decision) => async () => answer(id, "plan.answer", { sessionId: await resume(), id, decision, feedback: words.value });
    ask(id, h("b", title), h("div.reply", markdown(content)), words,
      h("footer", button("Approve plan", review("approve"), "button.main"), button("Revise", review("revise"))));
    if (!view.plan) settle(id, status == "approved" ? "Approved" : "Sent back for changes");
  },
  "permission.answered": (it) => settle(it.requestId, DECISIONS[it.answer.decision]),
  "permission.rejected": (it) => settle(it.requestId, "Not allowed"),
  "question.answered": (it) => settle(it.requestId, `Answered: ${it.answers.join("; ")}`),
  "question.rejected": (it) => settle(it.requestId, "Skipped"),
  "subagent.completed": (it) => note(`Subagent ${it.subagentId} ${it.success ? "is done" : "has stopped"}`),
  compaction_complete: (it) => note(it.reason ?? `Compacted from ${short(it.tokensBefore)} to ${short(it.tokensAfter)} tokens`),
  usage_totals: (it) => showUsage(it.totalInputTokens, it.totalOutputTokens, it.contextTokens, it.costUsd),
  mode_changed: (it) => showMode(it.agentMode),
  queue_changed({ messages, sessionId }) {
    ui.queue.replaceChildren(...messages.map(({ id, content }) => h("li", h("small", "Queued"), h("span", content),
      set(button("✕", () => api("session.dequeue", { sessionId, id })), { ariaLabel: "Remove" }))));
    hold(...ui.queue.querySelectorAll("button"));
  },
};

function showMode(mode) {
  ui.mode.value = view.mode = ["review", "explore"].includes(mode) ? "plan" : mode;
}

function showModel(model) {
  if (model && ![...ui.model].some((it) => it.value == model)) ui.model.add(new Option(model));
  ui.model.value = view.model = model;
}

function showState() {
  const waits = ui.log.querySelector(".ask:not(.settled)");
  const waiting = sessions.filter((it) => it.waiting && it.status != "archived");
  ui.menu.className = waiting.some((it) => it.id != view.id) ? "asking" : "";
  set(ui.state, { textContent: waits ? "Waiting for you" : view.isBusy ? "Working" : "", className: waits ? "asking" : view.isBusy ? "busy" : "" });
  ui.stop.hidden = !view.isBusy;
  ui.send.textContent = view.isBusy ? "Queue" : "Send";
  ui.input.placeholder = view.isBusy ? "Add a message to the queue" : "Ask for a change, or about the code";
  document.title = `${waiting.length ? "● " : ""}${ui.title.textContent} – Treadle`;
}

const titleOf = (it) => (it && it.title != `Session ${it.id}` ? it.title : "New session");
const shown = () => sessions.find((it) => it.id == view.id);

function link(it) {
  const state = it.waiting ? "asking" : it.running ? "running" : "idle";
  const date = new Date(it.updatedAt), isToday = date.toDateString() == new Date().toDateString();
  const when = date.toLocaleString([], isToday ? { timeStyle: "short" } : { month: "short", day: "numeric" });
  const about = `${it.projectPath.split("/").pop()} · ${{ asking: "Waiting for you", running: "Working" }[state] ?? when}`;
  return set(h(`a.${state}`, h("span", titleOf(it)), h("small", about)), { href: `#${it.id}`, ariaCurrent: it.id == view.id ? "page" : null });
}

function showSessions() {
  const focused = ui.side.contains(document.activeElement) && document.activeElement.hash;
  ui.sessions.replaceChildren(...sessions.filter((it) => it.status != "archived").map(link));
  ui.archived.replaceChildren(...sessions.filter((it) => it.status == "archived").map(link));
  [...ui.side.querySelectorAll("div a")].find((it) => it.hash === focused)?.focus();
  ui.title.textContent = titleOf(shown());
  ui.place.textContent = shown()?.projectPath ?? config.projectPath;
  ui.more.hidden = !view.id;
  showState();
}

let listings = 0;
/** One request at a time, and another if anything has changed meanwhile. */
async function listSessions() {
  if (listings++) return;
  try {
    for (let asked; asked != listings; showSessions()) {
      asked = listings;
      sessions = await api("session.list", { limit: 200 });
    }
  } finally {
    listings = 0;
  }
}

function showMessage({ id: messageId, role, parts, thinking, interrupted, error, plan }) {
  const content = parts.map((it) => it.content ?? "").join("");
  const images = parts.filter((it) => it.data).map((it) => set(h("img"), { src: `data:${it.mediaType};base64,${it.data}`, alt: "Attachment" }));
  if (thinking) handlers.thinking({ messageId, content: thinking });
  if (role == "user") handlers.user_message({ messageId, content }, true, images);
  else if (content) handlers.text({ messageId, content });
  for (const part of parts.filter((it) => it.tool && it.result != null)) finish({ ...part, toolName: part.tool.name, args: part.tool.args });
  if (plan) handlers.plan(plan);
  if (interrupted || error) note(error ?? "Interrupted", error && "error");
}

/** Events that come while it loads are held, and then follow the journal's state. */
async function open(id, turns = TURNS) {
  const mine = (view = { id, turns, entries: new Map(), drafts: {}, held: [], since: 0 });
  const unread = (error) => (trouble(error.code == UNREACHABLE ? LOST : `${error.message}. Choose another session, or start a new one.`), {});
  const { messages = [], live = {}, usage, hasOlder, lastAgentMode } = id ? await api("session.read", { sessionId: id, turns }).catch(unread) : {};
  if (view != mine) return;
  for (const node of [ui.log, ui.queue, ui.usage]) node.replaceChildren();
  const { held } = view;
  set(view, { held: null, since: live.eventId ?? 0, isOpen: !!live.agentMode });
  ui.older.hidden = !hasOlder;
  isPinned = turns == TURNS;
  showMode(live.agentMode ?? lastAgentMode ?? (!id && sessionStorage.mode || config.agentMode));
  showModel(live.model ?? shown()?.model ?? config.current?.model);
  messages.forEach(showMessage);
  if (usage) showUsage(usage.inputTokens, usage.outputTokens, usage.contextTokens);
  held.filter(([, number]) => number <= view.since).forEach((it) => apply(...it));
  for (const event of live.events ?? []) apply(event);
  held.filter(([, number]) => number > view.since).forEach((it) => apply(...it));
  showSessions();
}

function apply(event, number = Infinity) {
  const isOld = number <= view.since;
  if (view.held) view.held.push([event, number]);
  else if (!isOld || DURABLE.includes(event.type)) handlers[event.type]?.(event, isOld);
}

function receive({ data, lastEventId }) {
  const event = JSON.parse(data), { type, requestId, sessionId = view.id } = event;
  if (type == "stream_gap") return reload();
  if (sessionId == view.id) apply(event, +lastEventId);
  if (requestId || type.startsWith("turn_") || type == "user_message") listSessions();
  if (requestId || type.startsWith("turn_") || type == "plan") showState();
}

async function reload() {
  config = await api("config.get");
  await listSessions();
  await open(location.hash.slice(1), view.turns);
  const models = config.current ? await api("models.list", { providerId: config.current.provider }) : [];
  ui.model.replaceChildren(...models.map((it) => new Option(it.id)));
  showModel(view.model);
}

/** Treadle may have been restarted meanwhile, so each connection begins from the journal. */
function connect(pause = 250) {
  const events = new EventSource(`events?${new URLSearchParams({ sessionId: "*", token })}`);
  events.onmessage = receive;
  events.onopen = () => {
    pause = 250;
    reload();
  };
  events.onerror = async () => {
    events.close();
    trouble(LOST);
    await api("graph.explore").catch((error) => error.code == UNAUTHORIZED && Promise.reject(error));
    setTimeout(connect, pause, Math.min(2 * pause, 8000));
  };
}

/** Opens the session in the mode that is on show, unless it is open. Returns its id. */
async function resume() {
  const { id: sessionId, isOpen } = view, agentMode = ui.mode.value;
  if (!isOpen) {
    await api("session.resume", { sessionId });
    await api("session.setMode", { sessionId, agentMode });
  }
  return sessionId;
}

async function send(message) {
  const model = ui.model.value != view.model && ui.model.value || undefined;
  const agentMode = view.isOpen ? undefined : ui.mode.value;
  let sessionId = view.id;
  if (!sessionId) {
    ({ sessionId } = await api("session.start", { agentMode }));
    delete sessionStorage.mode;
    keepDraft("");
    history.pushState(null, "", `#${sessionId}`);
    keepDraft(ui.input.value);
    await open(sessionId);
  } else {
    await resume();
  }
  // A turn can fail before it has recorded its message, as when another process has the session.
  if (!view.isBusy) view.unheard = message;
  const { queued } = await api("session.send", { sessionId, message, agentMode, model, wait: false });
  if (model && !queued) showModel(model);
}

const draftKey = () => `draft ${location.hash.slice(1)}`;
const keepDraft = (text) => (text ? localStorage.setItem(draftKey(), text) : localStorage.removeItem(draftKey()));
const showDraft = () => (ui.input.value = localStorage.getItem(draftKey()) ?? "");
const giveBack = (message) => keepDraft((ui.input.value = message + ui.input.value));
ui.input.oninput = () => keepDraft(ui.input.value);

let sending = Promise.resolve();
ui.composer.onsubmit = (event) => {
  event.preventDefault();
  const message = ui.input.value;
  if (!message.trim()) return;
  keepDraft((ui.input.value = ""));
  isPinned = true;
  trouble("");
  // In the order in which they were typed. One that is refused goes back into the box.
  sending = sending.then(() => send(message)).catch((error) => {
    view.unheard = null;
    giveBack(message);
    trouble(error.message);
  });
};
ui.input.onkeydown = (event) => {
  if (event.key != "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  ui.composer.requestSubmit();
};
ui.stop.onclick = () => api("session.stop", { sessionId: view.id });
ui.mode.onchange = async () => {
  // A browser also takes Esc and Tab in the open list for a choice.
  const isSure = () => !ui.log.querySelector(".ask:not(.settled)") || confirm("Change the mode? That may approve what is waiting.");
  if (ui.mode.ariaDisabled || !isSure()) return showMode(view.mode);
  view.mode = ui.mode.value;
  if (!view.id) return (sessionStorage.mode = view.mode);
  const agentMode = view.mode;
  await resume().then((sessionId) => api("session.setMode", { sessionId, agentMode }))
    .catch((error) => open(view.id).then(() => trouble(error.message)));
};
// A mode can approve what is waiting, so a key only opens the list.
ui.mode.onkeydown = (event) => {
  if (!/^(Arrow.*|Page.*|Home|End|\S)$/.test(event.key) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  ui.mode.showPicker?.();
};
ui.state.onclick = () => ui.log.querySelector(".ask:not(.settled)")?.scrollIntoView();

function manage(isShown) {
  ui.manage.hidden = !(ui.more.ariaExpanded = isShown);
  ui.name.value = titleOf(shown());
  ui.shelve.textContent = shown()?.status == "archived" ? "Restore" : "Archive";
  set(ui.remove, { textContent: "Delete", isSure: false });
}
async function label(method, params) {
  await api(method, { sessionId: view.id, ...params });
  manage(false);
  await listSessions();
}
ui.more.onclick = () => manage(ui.manage.hidden);
ui.manage.onsubmit = (event) => {
  event.preventDefault();
  label("session.rename", { title: ui.name.value });
};
ui.shelve.onclick = async () => {
  const restore = shown()?.status == "archived";
  await label("session.archive", { restore });
  if (!restore) location.hash = "";
};
ui.remove.onclick = async () => {
  if (!ui.remove.isSure) return hold(set(ui.remove, { textContent: "Really delete?", isSure: true }));
  await label("session.delete");
  keepDraft("");
  location.hash = "";
};
ui.older.onclick = () => open(view.id, view.turns + TURNS);
ui.menu.onclick = () => (ui.menu.ariaExpanded = ui.menu.ariaExpanded != "true");
ui.side.addEventListener("click", (event) => event.target.closest("a") && (ui.menu.ariaExpanded = false));
onkeydown = (event) => event.key == "Escape" && !event.isComposing && view.isBusy ? ui.stop.click() : undefined;
ononline = reload;
onhashchange = () => {
  if (ui.trouble.textContent != LOST) trouble("");
  manage(false);
  showDraft();
  ui.input.focus();
  open(location.hash.slice(1));
};

// The newest text stays in sight until the reader scrolls up. A change of height scrolls too.
let scrolled = 0, height = 0;
ui.scroll.onscroll = () => {
  const { scrollTop, scrollHeight, clientHeight } = ui.scroll;
  isPinned = scrollHeight - scrollTop - clientHeight < 40 || (isPinned && (scrollTop >= scrolled || scrollHeight != height));
  scrolled = scrollTop;
};
const follower = new ResizeObserver(() => {
  height = ui.scroll.scrollHeight;
  if (isPinned) ui.scroll.scrollTop = height;
  scrolled = ui.scroll.scrollTop;
});
[ui.log, ui.scroll].forEach((node) => follower.observe(node));
set(view, { entries: new Map(), held: [] });
showDraft();
connect();
