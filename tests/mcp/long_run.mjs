// Calls a long Run through the TypeScript SDK with its defaults, and prints what came back.
// Arguments: the directory in which the SDK is installed, and the server's command line.
import { createRequire } from "node:module";

const [sdk, command, ...args] = process.argv.slice(2);
const load = createRequire(`${sdk}/`);
const { Client } = load("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = load("@modelcontextprotocol/sdk/client/stdio.js");

async function follow(target, options) {
  const client = new Client({ name: "test", version: "1" });
  const server = { command, args: [...args, "--allow", target, ...options], env: process.env };
  await client.connect(new StdioClientTransport(server));
  const call = async (name, given) =>
    (await client.callTool({ name, arguments: given })).structuredContent;
  const first = await call("run", { target }).then(
    (status) => status.state,
    (error) => error.message,
  );
  const { ok, result } = await call("status", { run: "last", waitSeconds: 50 });
  await client.close();
  return { first, ok, result };
}

const both = [follow("core/plain", []), follow("core/bounded", ["--max-wait", "50s"])];
console.log(JSON.stringify(await Promise.all(both)));
