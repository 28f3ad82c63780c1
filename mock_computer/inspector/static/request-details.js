// A request in full: how it went and why, what was sent, and what came back.

import { linkTo, samePlace } from "./address.js";
import {
  codeBlock,
  codeSection,
  copyButton,
  fieldsSection,
  indented,
  maskedNote,
  section,
} from "./code-blocks.js";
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
        "To save memory, the server dropped this request's query, headers and response. " +
          "The body below is reformatted, masked and possibly shortened.",
      ),
    fieldsSection("Query", request.query ?? []),
    requestBody(request),
    response ? responseBody(response, details) : section("Response", null, noResponse(details)),
    fault_rule && codeSection("Fault rule", fault_rule, { json: true }),
    fieldsSection("Request headers", request.headers ?? []),
    fieldsSection("Response headers", response?.headers ?? []),
    request.curl && codeSection("curl command", request.curl),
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

/** Copy gives the text as it was sent, apart from what is masked. */
function bodySection(title, { body, masked }, json, ...more) {
  const shown = json ? indented(body) : body;
  return section(
    title,
    body,
    masked && maskedNote(),
    codeBlock(shown, { json }),
    shown !== body && note("Indented for reading. Copy gives the original spacing."),
    more,
  );
}

function requestBody(request) {
  if (request.body) return bodySection("Request body", request, true);
  const why = "The server keeps a body only if it is a JSON object and the credential is valid.";
  return request.body_is_missing && section("Request body", null, note(why));
}

const noResponse = ({ outcome }) =>
  note(outcome === "open" ? "Nothing has been sent yet." : "The server sent nothing.");

function responseBody(response, { place }) {
  const { body, is_json, size: whole, kept, events, event_count } = response;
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
      note(whole ? `${size(whole)} of binary data.` : "No body."),
    );
  const part = kept < whole && note(`The first ${size(kept)} of ${size(whole)}.`);
  return bodySection("Response", response, is_json, part);
}
