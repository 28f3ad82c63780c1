// Which project and session are shown. It lives in the URL, so links and the back button work.

import { path } from "./api.js";

export function linkTo({ project, sandbox, name }) {
  return name ? path`#/${project}/${sandbox}/${name}` : path`#/${project}`;
}

export const placeOf = (project, session) => ({
  project,
  sandbox: session?.sandbox_id,
  name: session?.name,
});

function moveTo(place) {
  history.replaceState(null, "", linkTo(place));
  return place;
}

export function currentPlace(projects) {
  const [, project, sandbox, name] = location.hash.split("/");
  if (!project) {
    // Nothing is chosen yet: show `default` until some session exists, and then that one.
    const busy = projects.findLast(({ sessions }) => sessions.length);
    return busy ? moveTo(placeOf(busy.id, busy.sessions.at(-1))) : placeOf("default");
  }
  // An app that is started again often makes the same session in a new sandbox.
  const sessions = projects.find(({ id }) => id === project)?.sessions ?? [];
  const namesakes = sessions.filter((session) => session.name === name);
  const moved = namesakes.length && !namesakes.some((session) => session.sandbox_id === sandbox);
  return moved ? moveTo(placeOf(project, namesakes.at(-1))) : { project, sandbox, name };
}
