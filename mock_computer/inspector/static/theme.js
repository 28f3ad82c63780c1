// The system's theme, unless the reader picks one.

import { byId } from "./dom.js";

const KEY = "mock-computer.theme";
const NEXT = { auto: "light", light: "dark", dark: "auto" };
const root = document.documentElement;

function apply(theme) {
  root.dataset.theme = theme;
  byId("theme").textContent = `Theme: ${theme}`;
}

byId("theme").onclick = () => {
  apply(NEXT[root.dataset.theme]);
  localStorage.setItem(KEY, root.dataset.theme);
};
apply(localStorage.getItem(KEY) ?? "auto");
