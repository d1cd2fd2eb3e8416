// The real clients of AG-UI and the AI SDK. Each line of input is a function's body, as JSON.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";
import * as v6 from "ai";
import * as v7 from "ai7";

const warnings = [];
console.warn = console.error = (...words) => warnings.push(words.join(" "));

// `screens` has each state of the page, and `ask` and `run` give its last.
function agUi(url, threadId, headers) {
  const agent = new HttpAgent({ url, threadId, headers });
  const page = { agent, events: [], screens: [] };
  agent.subscribe({
    onEvent: ({ event }) => void page.events.push(event),
    onMessagesChanged: ({ messages }) => void page.screens.push(JSON.stringify(messages)),
  });
  page.run = async (parameters) => {
    page.events = [];
    const error = await agent.runAgent(parameters).then(() => null, String);
    const { messages, state, pendingInterrupts: interrupts } = agent;
    return { messages, state, interrupts, error, events: page.events, screens: page.screens };
  };
  page.ask = (content, parameters) => {
    agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return page.run(parameters);
  };
  return page;
}

function aiSdk(version, api, id, options = {}) {
  const ai = { 6: v6, 7: v7 }[version];
  const page = { data: [], screens: [], ran: [] };
  const state = {
    status: "ready",
    messages: options.messages ?? [],
    snapshot: structuredClone,
    pushMessage: (message) => state.replaceMessage(state.messages.length, message),
    popMessage: () => state.messages.pop(),
    replaceMessage(index, message) {
      state.messages = state.messages.toSpliced(index, 1, structuredClone(message));
      page.screens.push(JSON.stringify(state.messages));
    },
  };
  const chat = (page.chat = new (class extends ai.AbstractChat {})({
    id,
    state,
    transport: new ai.DefaultChatTransport({ api, ...options }),
    onData: (part) => page.data.push(structuredClone(part)),
    onToolCall({ toolCall: { toolCallId, toolName } }) {
      page.ran.push(toolName);
      chat.addToolOutput({ tool: toolName, toolCallId, output: { day: 4 } });
    },
    sendAutomaticallyWhen: (given) =>
      ai.lastAssistantMessageIsCompleteWithToolCalls(given) ||
      ai.lastAssistantMessageIsCompleteWithApprovalResponses(given),
  }));
  page.after = async (work) => {
    await work;
    await sleep(20);
    await until(() => ["ready", "error"].includes(chat.status));
    const { data, screens, ran } = page;
    return { messages: chat.messages, error: chat.error?.message ?? null, data, screens, ran };
  };
  page.ask = (text) => page.after(chat.sendMessage({ text }));
  return page;
}

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function until(holds) {
  for (const end = Date.now() + 60_000; !holds(); await sleep(5)) {
    if (Date.now() > end) throw new Error(`Never: ${holds}`);
  }
}

Object.assign(globalThis, { agUi, aiSdk, until });
for await (const line of createInterface(process.stdin)) {
  const { code, given } = JSON.parse(line);
  const work = new (async () => {}).constructor(...Object.keys(given), code);
  const reply = await work(...Object.values(given)).then(
    (value) => ({ value }),
    (error) => ({ error: error.stack }),
  );
  process.stdout.write(JSON.stringify({ ...reply, warnings: warnings.splice(0) }) + "\n");
}
