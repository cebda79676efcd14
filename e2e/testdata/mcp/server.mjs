// Runs the reference server on loopback. Left to itself it listens on every address.
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, listening) {
  return listen.call(this, port, "127.0.0.1", listening);
};
await import("@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js");
