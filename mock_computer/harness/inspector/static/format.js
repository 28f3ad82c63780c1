// How times, sizes and states read.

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

export const STATES = {
  idle: { tone: "faint", word: "idle" },
  running: { tone: "good", word: "running" },
  asking: { tone: "warn", word: "asking" },
  human: { tone: "human", word: "person" },
};
