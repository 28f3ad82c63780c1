// Formats times, sizes and states.

export const clockTime = (moment) => new Date(moment).toISOString().slice(11, 23);
export const dateTime = (moment) => new Date(moment).toISOString().slice(0, 19).replace("T", " ");
export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const span = (first, last) => (first === last ? `${first}` : `${first}–${last}`);

export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20
    ? `${(bytes / 1024).toFixed(1)} KiB`
    : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

const UNITS = { y: 365 * 86_400, d: 86_400, h: 3600, m: 60, s: 1 };

/** In its two largest units, and rounded up, as a countdown reads. */
export function duration(milliseconds) {
  let left = Math.ceil(milliseconds / 1000);
  const parts = [];
  for (const [unit, seconds] of Object.entries(UNITS)) {
    if (parts.length || left >= seconds) parts.push([Math.floor(left / seconds), unit]);
    left %= seconds;
  }
  const shown = parts.slice(0, 2).filter(([amount]) => amount);
  return shown.map((part) => part.join("")).join(" ") || "0s";
}

/** The overview's entry for the shown project. */
export const listingOf = ({ projects, place }) =>
  projects.find(({ history }) => history === place.history) ?? place;

/** A test's id loses its file, which would fill the sidebar before the test's name began. */
export const projectName = ({ project, title }) =>
  project === "unknown" ? "No project" : title?.replace(/^.*?::/, "") || project;

/** A tag for the test's verdict, and one for the findings. Each is [tone, text]. */
export const outcomeTags = ({ verdict, findings, errors }) =>
  [
    verdict && [{ passed: "good", skipped: "faint" }[verdict] ?? "bad", verdict],
    findings > 0 && [errors ? "bad" : "warn", `⚑ ${findings}`],
  ].filter(Boolean);

export const STATES = {
  ended: { tone: "faint", word: "ended" },
  live: { tone: "info", word: "live" },
  idle: { tone: "faint", word: "idle" },
  running: { tone: "good", word: "running" },
  asking: { tone: "warn", word: "asking" },
  human: { tone: "human", word: "person" },
};
