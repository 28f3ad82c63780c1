type Variables = Record<string, string>;

// An SDK reaches each Computer under a host name of its own, which many machines don't resolve.
const HOSTS_SCRIPT = "$HOSTS_SCRIPT";
let namesAreLed = false;

/** Also blocks Pine's real hosts in this process. */
function leadNamesToServer(url: string): void {
  Reflect.set(globalThis, Symbol.for("mock-computer.url"), url);
  if (namesAreLed) return;
  namesAreLed = true;
  const script = compileFunction(HOSTS_SCRIPT, ["require"]) as (require: unknown) => void;
  script(createRequire(process.execPath));
}

/** `NODE_OPTIONS` that do the same in another process. */
function nodeOptions(): string {
  const module = `import { createRequire } from "node:module";
    const require = createRequire(process.execPath), __filename = undefined;
    ${HOSTS_SCRIPT}`;
  const option = `--import=data:text/javascript;base64,${Buffer.from(module).toString("base64")}`;
  const { NODE_OPTIONS: given = "" } = process.env;
  return given.includes(option) ? given : `${option} ${given}`.trim();
}

/** With a real key, a program that has Pine's endpoint as a constant starts billed Computers. */
function replacedKeys(apiKey: string): Variables {
  const isKey = (name: string) => /pine/i.test(name) && process.env[name]?.trim().startsWith("pk_");
  const names = Object.keys(process.env).filter(isKey);
  return Object.fromEntries(names.map((name) => [name, apiKey]));
}

/** Merges the server's variables with this process's environment. */
function merged({ NO_PROXY: direct = "", ...supplied }: Variables, apiKey: string): Variables {
  const { NO_PROXY, no_proxy, HTTP_PROXY, http_proxy } = process.env;
  const variables: Variables = { ...replacedKeys(apiKey), ...supplied };
  variables["NODE_OPTIONS"] = nodeOptions();
  delete variables["no_proxy"];
  let exempt = [NO_PROXY, no_proxy].find(Boolean)?.match(/[^,\s]+/g)?.slice() ?? [];
  if ("HTTP_PROXY" in supplied) exempt = exempt.filter((name) => !/^\*$|lvh\.me/.test(name));
  else if (!HTTP_PROXY && !http_proxy) return variables;
  const hosts = [...new Set([...direct.split(","), ...exempt])].join(",");
  return { ...variables, NO_PROXY: hosts, no_proxy: hosts };
}

let testsWithoutKeys = 0;
let realKeys: NodeJS.ProcessEnv = {};

/** Keeps real keys out of `process.env` while any test runs. Gives the function that ends this. */
function hideRealKeys(apiKey: string): () => void {
  if (testsWithoutKeys++ === 0) {
    const replaced = replacedKeys(apiKey);
    realKeys = Object.fromEntries(Object.keys(replaced).map((name) => [name, process.env[name]]));
    Object.assign(process.env, replaced);
  }
  return () => {
    if (--testsWithoutKeys === 0) Object.assign(process.env, realKeys);
  };
}
