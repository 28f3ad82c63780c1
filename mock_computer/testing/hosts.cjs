// Leads the names of mock-computer's zones to its server, inside this Node process. Node's `fetch`
// may ignore HTTP_PROXY, and many machines resolve neither `*.localhost` nor `lvh.me`.
"use strict";

const dns = require("node:dns");

const ZONES = /(^|\.)pine\.(localhost|lvh\.me)\.?$/i;

function serverHost() {
  const { hostname } = new URL(process.env.MOCK_COMPUTER_URL || "http://127.0.0.1");
  return hostname.replace(/^\[|\]$/g, "");
}

for (const owner of [dns, dns.promises]) {
  // A proxy keeps the function's properties, which `util.promisify` reads.
  owner.lookup = new Proxy(owner.lookup, {
    apply: (lookup, self, [name, ...rest]) =>
      lookup.call(self, ZONES.test(name) ? serverHost() : name, ...rest),
  });
}
require("node:module").syncBuiltinESMExports();
