// An editor made of the official ACP SDK, which holds unsaved text. It runs in the project:
//   node acp_client.mjs NODE_MODULES AGENT [ARGUMENTS]

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

const [modules, program, ...args] = process.argv.slice(2);
const acp = await import(pathToFileURL(`${modules}/@agentclientprotocol/sdk/dist/v1/stable/acp.js`));
const cwd = process.cwd();
const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
const exit = new Promise((resolve) => child.on("exit", resolve));
const stream = acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout));

const buffers = new Map([[`${cwd}/notes.txt`, "one\nunsaved\n"]]);
let updates = [];
let onUpdate = () => {};
const text = (kind) =>
  updates.flatMap((it) => (it.sessionUpdate === kind ? [it.content.text] : [])).join("");

await acp
  .client({ name: "editor" })
  .onNotification("session/update", ({ params }) => {
    updates.push(params.update);
    onUpdate(params.update);
  })
  .onRequest("session/request_permission", ({ params }) => {
    const { optionId } = params.options.find((it) => it.kind === "allow_once");
    return { outcome: { outcome: "selected", optionId } };
  })
  .onRequest("fs/read_text_file", ({ params }) => {
    if (!buffers.has(params.path)) throw acp.RequestError.resourceNotFound(params.path);
    return { content: buffers.get(params.path) };
  })
  .onRequest("fs/write_text_file", ({ params }) => {
    buffers.set(params.path, params.content);
    return {};
  })
  .connectWith(stream, async (agent) => {
    const clientCapabilities = {
      fs: { readTextFile: true, writeTextFile: true },
      auth: { terminal: true },
      session: { notices: {} },
    };
    const hello = await agent.request("initialize", { protocolVersion: 1, clientCapabilities });
    assert.deepEqual(hello.authMethods[0].args, ["--login"]);

    const command = `${modules}/.bin/mcp-server-everything`;
    const mcpServers = [{ name: "everything", command, args: ["stdio"], env: [] }];
    const { sessionId, modes } = await agent.request("session/new", { cwd, mcpServers });
    assert.equal(modes.currentModeId, "manual");
    const ask = (method, params) => agent.request(`session/${method}`, { sessionId, ...params });
    const say = (words, ...more) =>
      ask("prompt", { prompt: [{ type: "text", text: words }, ...more] });

    await ask("set_mode", { modeId: "plan" });
    const { configOptions } = await ask("set_config_option", { configId: "effort", value: "low" });
    assert.equal(configOptions.find((it) => it.id === "effort").currentValue, "low");
    const done = await say(
      "Tidy ",
      { type: "resource_link", uri: pathToFileURL("notes.txt").href, name: "notes.txt" },
      { type: "resource", resource: { uri: "memo://style", text: "Be brief." } },
      { type: "image", mimeType: "image/png", data: readFileSync("dot.png", "base64") },
    );
    assert.equal(done.stopReason, "end_turn");
    assert.match(done._meta.journal.head, /^[0-9a-f]{64}$/);
    assert.equal(buffers.get(`${cwd}/notes.txt`), "two\nunsaved\n");
    assert.equal(readFileSync("notes.txt", "utf8"), "one\n");
    assert.match(JSON.stringify(updates), /Echo: marigold/);
    assert.deepEqual(updates.filter((it) => it.status === "failed"), []);

    onUpdate = (it) => it.content?.text === "Stalling" && agent.notify("session/cancel", { sessionId });
    assert.equal((await say("Wait")).stopReason, "cancelled");
    onUpdate = () => {};
    await assert.rejects(say("Fail"), /bad request/);

    const { sessions } = await agent.request("session/list", { cwd });
    assert.deepEqual(sessions.map((it) => it.sessionId), [sessionId]);
    await ask("close");
    await assert.rejects(say("Gone"), { code: -32002 });
    updates = [];
    await ask("load", { cwd, mcpServers: [] });
    assert.match(text("user_message_chunk"), /^Tidy .*WaitFail$/s);
    assert.match(text("agent_message_chunk"), /All tidy\./);
    await ask("close");
    updates = [];
    await ask("resume", { cwd });
    await say("/mcp");
    assert.doesNotMatch(text("agent_message_chunk"), /tidy/);
  });

child.stdin.end();
assert.equal(await exit, 0);
