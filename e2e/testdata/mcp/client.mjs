// The official client, worked a line at a time. It prints the address at which its
// user logs in, and reads the code. Then it reads calls, and prints their results.
import { createInterface } from "node:readline";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [server, redirectUrl] = process.argv.slice(2);
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const saved = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript client", redirect_uris: [redirectUrl] },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => { saved.client = client; },
  tokens: () => saved.tokens,
  saveTokens: (tokens) => { saved.tokens = tokens; },
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => { saved.verifier = verifier; },
  redirectToAuthorization: (url) => console.log(url.href),
};
const newTransport = () => new StreamableHTTPClientTransport(new URL(server), { authProvider });
const client = new Client({ name: "test", version: "1" });

const first = newTransport();
await client.connect(first).catch((error) => { if (!(error instanceof UnauthorizedError)) throw error; });
await first.finishAuth((await lines.next()).value);
// A token that the gate refuses makes the client refresh.
saved.tokens.access_token += "x";
const transport = newTransport();
await client.connect(transport);
await client.listTools();

for await (const line of lines) {
  let progress = 0;
  const result = await client.callTool(JSON.parse(line), undefined, { onprogress: () => progress++ });
  console.log(JSON.stringify({ text: result.content[0].text, failed: result.isError, progress }));
}
await transport.terminateSession();
await client.close();
