// A finding, with links to its requests.

import { linkTo } from "./address.js";
import { h, tag, withCodeSpans } from "./dom.js";

const LINKS_SHOWN = 30;

function requestLink({ seq, operation, place }) {
  const label = `#${seq} ${operation ?? ""}`.trim();
  if (!place) return h("span.mono.faint", { title: "The journal no longer holds this request." }, label);
  return h("a.mono", { href: linkTo({ ...place, row: `r${seq}` }) }, label);
}

/** With `auditOf`, a place, its name leads to it in the audit. */
export function findingArticle(finding, { auditOf, current = false } = {}) {
  const { key, name, severity, pinned, message, fix, session, links } = finding;
  const href = auditOf && linkTo({ ...auditOf, tab: "audit", finding: key });
  return h(
    `article.finding.${pinned ? "pinned" : ""}`,
    { "aria-current": current && "true" },
    h(
      "div.line",
      tag(severity === "error" ? "bad" : "warn", severity),
      href ? h("a.mono", { href }, name) : h("code", name),
      session && !auditOf && h("span.faint", `in ${session}`),
      links.slice(0, LINKS_SHOWN).map(requestLink),
      links.length > LINKS_SHOWN && h("span.faint", `and ${links.length - LINKS_SHOWN} more`),
    ),
    h("p", withCodeSpans(message)),
    fix && h("p", h("strong", "Fix: "), withCodeSpans(fix)),
  );
}
