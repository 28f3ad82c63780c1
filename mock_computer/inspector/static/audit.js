// The findings for the whole project, errors first.

import { get, historyPath } from "./api.js";
import { byId, drawIfChanged, h } from "./dom.js";
import { findingArticle } from "./findings.js";

const panel = byId("audit");
let scrolledTo;

export const loadAudit = (place) => get(`${historyPath(place)}/findings`);

export function showAudit({ audit }, { finding: chosen }) {
  drawIfChanged(panel, [audit, chosen], () => audit && listing(audit, chosen));
  if (audit && chosen !== scrolledTo)
    panel.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  scrolledTo = audit && chosen;
}

const listing = ({ findings, count }, chosen) => [
  !count &&
    h(
      "p.faint",
      "No findings. The audit checks your client's requests for mistakes that a passing test can hide.",
    ),
  findings.map((finding) => findingArticle(finding, { current: finding.key === chosen })),
  count > findings.length && h("p.faint", `The first ${findings.length} of ${count} are listed.`),
];
