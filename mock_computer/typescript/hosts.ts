// An SDK reaches each Computer under a name of its own, which many machines don't resolve.
const HOSTS_SCRIPT = "$HOSTS_SCRIPT";
let namesAreLed = false;

function leadNamesToServer(): void {
  if (namesAreLed) return;
  namesAreLed = true;
  const script = compileFunction(HOSTS_SCRIPT, ["require"]) as (require: unknown) => void;
  script(createRequire(process.execPath));
}

/** `NODE_OPTIONS` that do the same in another process. */
function nodeOptions(): string {
  const module = `import { createRequire } from "node:module";
    const require = createRequire(process.execPath);
    ${HOSTS_SCRIPT}`;
  const option = `--import=data:text/javascript;base64,${Buffer.from(module).toString("base64")}`;
  const { NODE_OPTIONS: given = "" } = process.env;
  return given.includes(option) ? given : `${given} ${option}`.trim();
}
