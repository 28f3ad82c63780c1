// Which project and session are shown. It lives in the URL, so links and the back button work.

import { path } from "./api.js";

export function linkTo({ project, sandbox, name }) {
  return name ? path`#/${project}/${sandbox}/${name}` : path`#/${project}`;
}

export const addressOf = (project, session) => ({
  project,
  sandbox: session?.sandbox_id,
  name: session?.name,
});

function moveTo(address) {
  history.replaceState(null, "", linkTo(address));
  return address;
}

export function currentAddress(projects) {
  const [, project, sandbox, name] = location.hash.split("/");
  if (!project) {
    // Nothing is chosen yet: show `default` until some session exists, and then that one.
    const busy = projects.findLast(({ sessions }) => sessions.length);
    return busy ? moveTo(addressOf(busy.id, busy.sessions.at(-1))) : addressOf("default");
  }
  // An app that is started again often makes the same session in a new sandbox.
  const sessions = projects.find(({ id }) => id === project)?.sessions ?? [];
  const sameName = sessions.filter((session) => session.name === name);
  const moved = sameName.length && !sameName.some((session) => session.sandbox_id === sandbox);
  return moved ? moveTo(addressOf(project, sameName.at(-1))) : { project, sandbox, name };
}
