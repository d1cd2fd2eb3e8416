// The official TypeScript client. Arguments: a URL and a token, or a command. Prints what it saw.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [target, ...rest] = process.argv.slice(2);
const headers = { authorization: `Bearer ${rest[0]}` };
const client = new Client({ name: "test", version: "1" });
const errors = [];
client.onerror = (error) => errors.push(String(error));
await client.connect(
  target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
    : new StdioClientTransport({ command: target, args: rest }),
);
const seen = {
  tools: (await client.listTools()).tools,
  npv: await client.callTool({ name: "npv", arguments: { rate: "0.1", cash_flows: [0, 11] } }),
  wrong: await client.callTool({ name: "npv", arguments: { rate: "x" } }),
  noisy: await client.callTool({ name: "noisy", arguments: { size: 1 } }),
  prompts: (await client.listPrompts()).prompts,
  prompt: await client.getPrompt({ name: "review", arguments: { topic: "tea" } }),
  resources: (await client.listResources()).resources,
  resource: await client.readResource({ uri: "docs://guide.md" }),
  errors: [...errors],
};
await client.close();
console.log(JSON.stringify(seen));
