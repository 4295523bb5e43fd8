// Made by generate.ts from the output of `treadle generate`. Do not edit.

export type AppServerMethods = {
  "initialize": { params: Initialize; result: Initialized };
  "model/list": { params: ModelSearch; result: ModelList };
  "thread/archive": { params: ThreadArchive; result: Empty };
  "thread/compact/start": { params: ThreadCompact; result: Empty };
  "thread/fork": { params: ThreadFork; result: ThreadPage };
  "thread/list": { params: ThreadSearch; result: ThreadList };
  "thread/name/set": { params: ThreadName; result: Empty };
  "thread/read": { params: ThreadRead; result: ThreadPage };
  "thread/resume": { params: ThreadResume; result: ThreadPage };
  "thread/start": { params: ThreadStart; result: ThreadPage };
  "turn/interrupt": { params: TurnInterrupt; result: Empty };
  "turn/start": { params: TurnStart; result: TurnAccepted };
};

export type AppServerServerRequests = {
  "item/commandExecution/requestApproval": { params: ApprovalRequest; result: ApprovalAnswer };
  "item/fileChange/requestApproval": { params: ApprovalRequest; result: ApprovalAnswer };
  "item/tool/requestApproval": { params: ApprovalRequest; result: ApprovalAnswer };
  "item/tool/requestUserInput": { params: InputRequest; result: {
    answers: Record<string, {
      answers: Array<string>;
    }>;
  } };
};

export type AppServerNotifications = {
  [N in Notification as N["method"]]: N["params"] & { threadId: string };
};

export type AppServerItem = Item;

export type ApprovalAnswer = {
  decision: Verdict;
};

export type ApprovalRequest = {
  agent?: string | null;
  detail: string;
  itemId?: string | null;
  permission?: "read" | "write" | "execute";
  reason: string;
  requestId: string;
  threadId: string;
  title: string;
  tool: string;
  turnId: string;
};

export type Choice = {
  description?: string | null;
  label: string;
};

export type ClientInfo = {
  name: string;
  version?: string | null;
};

export type Empty = Record<string, never>;

export type Error = {
  code: number;
  data?: unknown;
  message: string;
};

export type Image = {
  data: string;
  name?: string | null;
};

export type Initialize = {
  capabilities?: unknown;
  clientInfo: ClientInfo;
};

export type Initialized = {
  cwd: string;
  methods: Array<string>;
  protocol: string;
  serverInfo: ServerInfo;
};

export type InputEntry = TextEntry & {
  type: "text";
} | Mention & {
  type: "mention";
} | LocalImage & {
  type: "localImage";
} | Image & {
  type: "image";
};

export type InputRequest = {
  itemId?: string | null;
  questions: Array<Question>;
  requestId: string;
  threadId: string;
  turnId: string;
};

export type Item = TextItem | ToolItem;

export type ItemDelta = {
  delta: string;
  itemId: string;
};

export type ItemNews = {
  item: Item;
  turnId: string;
};

export type JournalHead = {
  head: string;
  path: string;
};

export type LocalImage = {
  path: string;
};

export type Mention = {
  name?: string | null;
  path: string;
};

export type Meta = {
  exitCode?: number | null;
  timedOut: boolean;
  truncated: boolean;
};

export type Model = {
  contextWindow?: number | null;
  defaultEffort?: string | null;
  efforts: Array<string>;
  id: string;
  name: string;
  provider: string;
};

export type ModelList = {
  data: Array<Model>;
  default?: string | null;
};

export type ModelSearch = {
  threadId?: string | null;
};

export type Notification = {
  method: "thread/started";
  params: {
    thread: Thread;
  };
} | {
  method: "turn/started";
  params: {
    queueId: string;
    turn: Turn;
  };
} | {
  method: "turn/completed";
  params: {
    journal: JournalHead | null;
    turn: Turn;
  };
} | {
  method: "turn/dropped";
  params: {
    queueId: string;
    text: string;
  };
} | {
  method: "turn/retrying";
  params: {
    attempt: number;
    message: string;
    nextAt: number;
    turnId: string;
  };
} | {
  method: "item/started";
  params: ItemNews;
} | {
  method: "item/completed";
  params: ItemNews;
} | {
  method: "item/agentMessage/delta";
  params: ItemDelta;
} | {
  method: "item/reasoning/textDelta";
  params: ItemDelta;
} | {
  method: "item/commandExecution/outputDelta";
  params: ItemDelta;
} | {
  method: "item/fileChange/outputDelta";
  params: ItemDelta;
} | {
  method: "item/toolCall/outputDelta";
  params: ItemDelta;
} | {
  method: "thread/tokenUsage/updated";
  params: {
    last: Usage;
    model: string;
    turnId: string;
  };
} | {
  method: "thread/compaction/updated";
  params: {
    reason: "auto" | "manual";
    state: "writing" | "packed" | "skipped" | "failed" | "interrupted";
    turnId: string;
  };
} | {
  method: "thread/approvalPolicy/changed";
  params: {
    approvalPolicy: Policy;
  };
} | {
  method: "thread/attention";
  params: {
    reason: string;
    requestId: string;
    title: string;
    turnId: string;
  };
} | {
  method: "serverRequest/resolved";
  params: {
    requestId: string;
    resolution: "approved" | "denied" | "answered" | "abandoned";
  };
};

export type Policy = "ask" | "edits" | "smart" | "full" | "plan";

export type Question = {
  header: string;
  id: string;
  isOther: boolean;
  multiple: boolean;
  options: Array<Choice>;
  question: string;
};

export type ServerInfo = {
  name: string;
  title: string;
  version: string;
};

export type TextEntry = {
  text: string;
};

export type TextItem = {
  id: string;
  kind?: string | null;
  text: string;
  type: "userMessage" | "agentMessage" | "reasoning" | "contextCompaction" | "other";
};

export type Thread = {
  agent?: string | null;
  approvalPolicy?: Policy | null;
  archived?: boolean | null;
  createdAt: number;
  cwd: string;
  forkedFrom?: string | null;
  id: string;
  lastSeq: number;
  model?: string | null;
  parentId?: string | null;
  preview: string;
  queued: number;
  state: "idle" | "queued" | "generating" | "tool" | "waiting_approval" | "compacting" | "cancelling" | "error";
  title: string;
  updatedAt: number;
};

export type ThreadArchive = {
  restore?: boolean | null;
  threadId: string;
};

export type ThreadCompact = {
  instructions?: string | null;
  threadId: string;
};

export type ThreadFork = {
  threadId: string;
  title?: string | null;
};

export type ThreadList = {
  data: Array<Thread>;
};

export type ThreadName = {
  name: string;
  threadId: string;
};

export type ThreadPage = {
  newer?: number | null;
  older?: number | null;
  thread: Thread;
  turns?: Array<Turn> | null;
};

export type ThreadRead = {
  after?: number | null;
  before?: number | null;
  includeTurns?: boolean | null;
  limit?: number | null;
  threadId: string;
};

export type ThreadResume = {
  approvalPolicy?: Policy | null;
  threadId: string;
};

export type ThreadSearch = {
  archived?: boolean | null;
  cwd?: string | null;
  limit?: number | null;
  search?: string | null;
};

export type ThreadStart = {
  agent?: string | null;
  approvalPolicy?: Policy | null;
  cwd?: string | null;
  effort?: string | null;
  model?: string | null;
  title?: string | null;
};

export type ToolItem = {
  command?: string | null;
  diff?: string | null;
  id: string;
  meta?: Meta | null;
  output?: string | null;
  status: "inProgress" | "completed" | "failed" | "cancelled" | "interrupted";
  title: string;
  tool: string;
  type: "commandExecution" | "fileChange" | "toolCall";
};

export type Turn = {
  error?: TurnError | null;
  id: string;
  items?: Array<Item> | null;
  reason?: "user" | "promotion" | "restart" | "transport" | "stream_idle";
  status: "inProgress" | "completed" | "failed" | "interrupted";
};

export type TurnAccepted = {
  queueId: string;
  queued: boolean;
  turn: Turn | null;
};

export type TurnError = {
  code: string;
  message: string;
};

export type TurnInterrupt = {
  threadId: string;
  turnId?: string | null;
};

export type TurnStart = {
  agent?: string | null;
  approvalPolicy?: Policy | null;
  effort?: string | null;
  input: Array<InputEntry>;
  model?: string | null;
  threadId: string;
};

export type Usage = {
  cacheWriteTokens: number;
  cachedInputTokens: number;
  costMicros?: number | null;
  inputTokens: number;
  outputTokens: number;
  reasoningOutputTokens: number;
  totalTokens: number;
};

export type Verdict = "accept" | "acceptForSession" | "decline" | "cancel";
