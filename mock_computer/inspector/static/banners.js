// Banners above the timeline: pinned findings, broken scenario files and unusable Computers.

import { resetProject } from "./actions.js";
import { linkTo } from "./address.js";
import { button, byId, drawIfChanged, h, withCodeSpans } from "./dom.js";
import { findingArticle } from "./findings.js";

const ERRORS_SHOWN = 5;
let view;

export function showBanners(latest) {
  view = latest;
  const banners = [scenarioErrors, missing, superseded, deadEnd].map((of) => of(view));
  drawIfChanged(byId("banners"), banners.filter(Boolean), (all) => all.map(banner));
  drawIfChanged(byId("pinned"), view.status?.pinned ?? [], (findings) =>
    findings.map((finding) => findingArticle(finding)),
  );
}

function banner({ tone = "warn", text, lines, link, href, offersReset }) {
  return h(
    `div.banner.${tone}`,
    h(
      "div.line",
      h("p.grow", withCodeSpans(text)),
      link && h("a", { href }, link),
      offersReset && button("", "Reset project", () => resetProject(view)),
    ),
    lines && h("pre", lines.join("\n")),
  );
}

function scenarioErrors({ scenario_errors: errors }) {
  if (!errors.length) return null;
  const more = errors.length > ERRORS_SHOWN ? [`and ${errors.length - ERRORS_SHOWN} more`] : [];
  return {
    tone: "bad",
    text: "A scenario file is broken. Until you fix it, the server uses its last valid version, if any.",
    lines: [...errors.slice(0, ERRORS_SHOWN), ...more],
  };
}

function missing({ place, displaced }) {
  const { project, history, name, session } = place;
  if (!history) {
    const text = `This server has no project \`${project}\`, and no history of one.`;
    return { text, link: "Show the latest activity", href: "#/" };
  }
  if (name && !session) {
    const text = `No session \`${name}\` was found in this project. It will appear here once it is created.`;
    return { text, link: "Show the project", href: linkTo({ project, history }) };
  }
  return displaced && { text: "The server no longer keeps what that link names. This is the latest of that name." };
}

function superseded({ place, later, status }) {
  if (later?.name) {
    return { text: "A later session has this name.", link: "Show that one", href: linkTo(later) };
  }
  return (
    status?.state === "reset" && {
      text: "This is the project as it was before a reset.",
      link: "Show it as it is now",
      href: linkTo({ project: place.project }),
    }
  );
}

function deadEnd({ status, session }) {
  if (!status?.controls) return null;
  const { usable_sandboxes: usable, out_of_money } = status.controls;
  const id = session?.sandbox_id ?? usable[0];
  const text =
    (out_of_money && "This project has reached its spend limit.") ||
    (usable.length
      ? status.sandboxes.findLast((sandbox) => sandbox.id === id)?.trouble
      : status.sandboxes.every(({ ended }) => ended) && "No Computer is running in this project.");
  const offersReset = Boolean(session); // a project's heading has that button already
  return text && { text: `${text} Reset the project to start again.`, offersReset };
}
