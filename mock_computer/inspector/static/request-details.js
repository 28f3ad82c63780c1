// A request in full: how it went and why, what was sent, and what came back.

import { linkTo, samePlace } from "./address.js";
import { codeBlock, codeSection, copyButton, fieldsSection, section } from "./code-blocks.js";
import { h, tag, withCodeSpans } from "./dom.js";
import { findingArticle } from "./findings.js";
import { clockTime, count, size } from "./format.js";
import { statusTone } from "./timeline-rows.js";

const note = (text) => h("p.faint", text);

/** `shown` is the place whose timeline it was opened from. */
export function requestDetails(details, shown) {
  const { explanation, findings, fault_rule, request, response, is_whole } = details;
  return [
    summary(details, shown),
    h(
      "div.explanation",
      explanation.map((sentence) => h("p", withCodeSpans(sentence))),
    ),
    h(
      "div.findings",
      findings.map((finding) => findingArticle(finding, { auditOf: shown })),
    ),
    !is_whole &&
      note(
        "Later requests have taken the room of its query, headers and answer, and of a long body.",
      ),
    fieldsSection("Query", request.query ?? []),
    requestBody(request),
    response ? responseBody(response, details) : section("Response", null, noResponse(details)),
    fault_rule && codeSection("Fault rule", fault_rule, { json: true }),
    fieldsSection("Request headers", request.headers ?? []),
    fieldsSection("Response headers", response?.headers ?? []),
    request.curl && codeSection("Command", request.curl),
  ];
}

function summary(details, shown) {
  const { seq, method, path, status, outcome, at, duration, place, request } = details;
  return h(
    "section",
    h("pre", `${method} ${path}`),
    h(
      "div.line.wrap",
      status && h(`strong.mono.${statusTone(details)}`, String(status)),
      outcome !== "answered" && tag(outcome === "open" ? "info" : "bad", outcome),
      h(
        "span.faint.grow",
        clockTime(at),
        duration !== null && ` · ${duration.toLocaleString("en")} ms`,
      ),
      place.name &&
        !samePlace(place, shown) &&
        h("a", { href: linkTo({ ...place, row: `r${seq}` }) }, `Show in ${place.name}`),
      request.curl && copyButton("Copy as curl", request.curl),
    ),
  );
}

function requestBody({ body, body_is_missing }) {
  if (body) return codeSection("Request body", body, { json: true });
  const why = "Not kept. Only a JSON object is, and only if its credential leads to a project.";
  return body_is_missing && section("Request body", null, note(why));
}

const noResponse = ({ outcome }) =>
  note(outcome === "open" ? "Nothing has been sent yet." : "Not a byte was sent.");

function responseBody({ body, is_json, size: whole, kept, events, event_count }, { place }) {
  if (events) {
    const link = ({ id, type }) =>
      h("li", h("a.mono", { href: linkTo({ ...place, row: `e${id}` }) }, `${id} ${type}`));
    const part = event_count > events.length ? `, of which these came first` : "";
    const sent = note(`${count(event_count, "event")} in ${size(whole)}${part}`);
    return section("Response", null, sent, h("ul.line.wrap", events.map(link)));
  }
  if (body === null)
    return section(
      "Response",
      null,
      note(whole ? `${size(whole)}, not kept as text.` : "No body."),
    );
  return section(
    "Response",
    body,
    codeBlock(body, { json: is_json }),
    kept < whole && note(`The first ${size(kept)} of ${size(whole)}.`),
  );
}
