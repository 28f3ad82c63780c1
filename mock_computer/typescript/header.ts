// The test client of mock-computer $VERSION, a local stand-in for Pine's Computer API.
// Printed by `mock-computer client typescript`. Don't edit it: print it again after an upgrade.

import childProcess from "node:child_process";
import diagnostics from "node:diagnostics_channel";
import fs from "node:fs";
import http from "node:http";
import { createRequire, syncBuiltinESMExports } from "node:module";
import type { Socket } from "node:net";
import { relative, resolve } from "node:path";
import type { TestContext } from "node:test";
import { format } from "node:util";
import { compileFunction } from "node:vm";

/** Such as `"250ms"`, `"2s"` or `"1h30m"`. A number is seconds. */
export type Duration = string | number;
