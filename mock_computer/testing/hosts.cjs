// Inside this Node process, leads mock-computer's host names to its server and blocks Pine's own.
// Node's `fetch` may ignore HTTP_PROXY, and many machines resolve neither `*.localhost` nor `lvh.me`.
"use strict";

const dns = require("node:dns");
const net = require("node:net");

const ZONES = /(^|\.)pine\.(localhost|lvh\.me)\.?$/i;
const REAL_PINE = /(^|\.)pinesandbox\.io\.?$/i;

function server() {
  const { MOCK_COMPUTER_URL: url, PINE_SANDBOX_ENDPOINT: endpoint = "" } = process.env;
  const ofTests = globalThis[Symbol.for("mock-computer.url")]; // set by the TypeScript client
  return new URL(ofTests || url || `http://127.0.0.1${/:\d+$/.exec(endpoint) ?? ""}`);
}

function refusal(hostname) {
  const message =
    `mock-computer blocked a look-up of ${hostname}, which is Pine's real service. ` +
    "Have the program read its endpoint from PINE_SANDBOX_ENDPOINT.";
  return Object.assign(new Error(message), { code: "ENOTFOUND", hostname });
}

// A proxy keeps the function's properties, which `util.promisify` reads.
function intercept(owner, name, apply) {
  owner[name] = new Proxy(owner[name], { apply });
}

for (const api of [dns, dns.promises]) {
  for (const owner of [api, api.Resolver.prototype]) {
    for (const method of ["lookup", "resolve", "resolve4", "resolve6"].filter((m) => owner[m])) {
      intercept(owner, method, (original, self, [name, ...rest]) => {
        if (!REAL_PINE.test(name)) {
          const isOurs = method === "lookup" && ZONES.test(name);
          const wanted = isOurs ? server().hostname.replace(/^\[|\]$/g, "") : name;
          return original.call(self, wanted, ...rest);
        }
        if (api === dns.promises) return Promise.reject(refusal(name));
        process.nextTick(rest.at(-1), refusal(name));
      });
    }
  }
}

// A client that is given only an endpoint calls `api.<zone>` on port 80.
intercept(net.Socket.prototype, "connect", (connect, self, values) => {
  const list = Array.isArray(values[0]) ? values[0] : values; // `net.connect` passes an array
  if (ZONES.test(list[0]?.host) && Number(list[0].port) === 80)
    list[0] = { ...list[0], port: Number(server().port || 80) };
  return connect.apply(self, values);
});

require("node:module").syncBuiltinESMExports();

// Next.js 15 keeps only one `--require` for its workers. Beside another, ours becomes an `--import`.
if (typeof __filename === "string") {
  const ours = `--require=${JSON.stringify(__filename)}`;
  const others = (process.env.NODE_OPTIONS ?? "").replace(ours, "");
  if (others !== (process.env.NODE_OPTIONS ?? "") && /(^|\s)(--require|-r)\b/.test(others))
    process.env.NODE_OPTIONS = `--import=${require("node:url").pathToFileURL(__filename)} ${others}`;
}
