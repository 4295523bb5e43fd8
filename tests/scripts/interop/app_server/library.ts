// Drives app-server with the json-rpc-2.0 package, which knows nothing of it.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { JSONRPCClient, JSONRPCServer, JSONRPCServerAndClient } from "json-rpc-2.0";

const child = spawn(process.env.TREADLE_BIN ?? "treadle", ["app-server"], { stdio: ["pipe", "pipe", "inherit"] });
const send = (message: unknown): void => void child.stdin.write(`${JSON.stringify(message)}\n`);
const peer = new JSONRPCServerAndClient(new JSONRPCServer(), new JSONRPCClient(send));
// It rejects a message that is not valid JSON-RPC 2.0, which ends this process with an error.
createInterface(child.stdout).on("line", (line) => void peer.receiveAndSend(JSON.parse(line)));

const next = <Params>(method: string): Promise<Params> => new Promise((resolve) => peer.addMethod(method, resolve));
const call = async (method: string, params: object) => await peer.request(method, params);
const resolutions: string[] = [];
peer.addMethod("item/fileChange/requestApproval", () => ({ decision: "accept" }));
peer.addMethod("item/tool/requestUserInput", () => ({ answers: { q0: { answers: ["Blue"] } } }));
peer.addMethod("serverRequest/resolved", (it: { resolution: string }) => void resolutions.push(it.resolution));

await assert.rejects(call("thread/list", {}), { code: -32002 });
await call("initialize", { clientInfo: { name: "json-rpc-2.0" } });
peer.notify("initialized", {});
await assert.rejects(call("thread/read", { threadId: "x" }), { code: -32004, data: { code: "unknown_session" } });
const threadId: string = (await call("thread/start", {})).thread.id;

// The command has no handler, so the library answers with an error, which denies it.
const [streaming, ended] = [next("item/agentMessage/delta"), next<{ turn: object }>("turn/completed")];
const { turn } = await call("turn/start", { threadId, input: [{ type: "text", text: "go" }] });
await streaming;
await call("turn/interrupt", { threadId, turnId: turn.id });
assert.deepEqual((await ended).turn, { id: turn.id, status: "interrupted", reason: "user" });
assert.deepEqual(resolutions, ["approved", "denied", "answered"]);
const { turns } = await call("thread/read", { threadId, includeTurns: true });
assert.match(turns[0].items[3].output, /Blue/);

child.stdin.end();
assert.deepEqual(await once(child, "close"), [0, null]);
