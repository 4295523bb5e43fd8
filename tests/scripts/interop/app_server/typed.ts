// The typed client beyond its example: queued turns, failing handlers, errors and a lost server.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { createAppServerClient } from "./client.ts";

const child = spawn(process.env.TREADLE_BIN ?? "treadle", ["app-server"], { stdio: ["pipe", "pipe", "inherit"] });
const client = createAppServerClient({
  clientInfo: { name: "test" },
  write: (line) => child.stdin.write(line),
  handlers: { "item/fileChange/requestApproval": () => Promise.reject(new Error("broken")) },
});
createInterface(child.stdout).on("line", (line) => client.receive(line));
child.on("close", () => client.close());

await client.initialize();
// @ts-expect-error: the types know the policies, as the server does.
await assert.rejects(client.request("thread/start", { approvalPolicy: "never" }), { code: -32602 });
const threadId = (await client.request("thread/start", {})).thread.id;
const say = (text: string) => client.runTurn({ threadId, input: [{ type: "text", text }] });
const [first, second] = await Promise.all([say("one"), say("two")]);
assert.deepEqual([first.text, second.text], ["Trying.\n\nRefused.", "Second."]);
assert.deepEqual(first.items.flatMap((item) => ("tool" in item ? [item.status] : [])), ["cancelled", "cancelled"]);

client.on("item/agentMessage/delta", () => child.kill("SIGKILL"));
await assert.rejects(say("three"), /closed/);
const silent = createAppServerClient({ clientInfo: { name: "test" }, write: () => {}, timeoutMs: 1 });
await assert.rejects(silent.initialize(), /no response/);
