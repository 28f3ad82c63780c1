// The audit's findings for the whole project, errors first.

import { adminPath, get } from "./api.js";
import { showRequest } from "./details.js";
import { button, byId, drawIfChanged, h, withCodeSpans, tag } from "./dom.js";

const SHOWN = 500;

export async function showAudit(address) {
  const { findings } = await get(`${adminPath(address)}/audit`);
  const errorsFirst = findings.toSorted(
    (a, b) => (b.severity === "error") - (a.severity === "error"),
  );
  drawIfChanged(byId("audit"), [address.project, findings], () => [
    !findings.length &&
      h(
        "p.faint",
        "No findings. The audit watches this project's client for mistakes that a passing test doesn't reveal.",
      ),
    errorsFirst.slice(0, SHOWN).map((finding) => article(address, finding)),
    findings.length > SHOWN && h("p.faint", `The first ${SHOWN} of ${findings.length} are listed.`),
  ]);
}

function article(address, { rule, severity, message, session, requests }) {
  const link = (seq) =>
    button(".quiet.mono", `#${seq}`, () => showRequest(address, seq), {
      "aria-label": `Request ${seq}`,
    });
  return h(
    "article",
    h(
      "div.line",
      tag(severity === "error" ? "bad" : "warn", severity),
      h("code", rule),
      session && h("span.faint", `in ${session}`),
      requests.map(link),
    ),
    h("p", withCodeSpans(message)),
  );
}
