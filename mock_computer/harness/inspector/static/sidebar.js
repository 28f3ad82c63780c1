// The list of projects and their sessions.

import { linkTo, addressOf } from "./address.js";
import { byId, drawIfChanged, h } from "./dom.js";
import { STATES } from "./format.js";

export function showProjects(projects, address) {
  const link = (selector, target, ...children) => {
    const href = linkTo(target);
    return h(
      `a${selector}`,
      { href, "aria-current": href === linkTo(address) && "page" },
      children,
    );
  };
  const sessionLink = (project, session) => {
    const { tone, word } = STATES[session.state];
    return link(
      ".session",
      addressOf(project.id, session),
      h(`span.dot.${tone}`),
      h("span.clip.grow", session.name),
      h(`small.${tone}`, word),
    );
  };
  const section = (project) => {
    const sandboxes = Map.groupBy(project.sessions, (session) => session.sandbox_id);
    return h(
      "section",
      link(".project", addressOf(project.id), h("span.clip.grow", project.id)),
      [...sandboxes].map(([id, sessions]) => [
        sandboxes.size > 1 && h("p.sandbox.mono.faint", id),
        sessions.map((session) => sessionLink(project, session)),
      ]),
    );
  };
  drawIfChanged(byId("projects"), [projects, address], () => projects.map(section));
}
