// A session's artifacts and working files.

import { navigate } from "./address.js";
import { get, path, send, sessionPath } from "./api.js";
import { button, byId, drawIfChanged, h, saveAs, tag } from "./dom.js";
import { preview } from "./file-preview.js";
import { size } from "./format.js";
import { showRefusal } from "./notice.js";

export async function loadFiles(place, folder) {
  const route = sessionPath(place);
  try {
    const listing = await get(route + path`/files?path=${folder}`);
    for (const artifact of listing.artifacts) {
      const own = path`/artifacts/${artifact.id}`;
      Object.assign(artifact, { key: artifact.id, name: artifact.filename, route: route + own });
    }
    for (const file of listing.files) {
      const [name, own] = [file.path.split("/").at(-1), path`/file?path=${file.path}`];
      Object.assign(file, { key: `file:${file.path}`, name, route: route + own });
    }
    return { ...listing, folder };
  } catch (error) {
    if (![400, 404].includes(error.status)) throw error;
    // It is gone, or has become a link that leads outside.
    if (folder) navigate({ folder: "", row: "" }, { replace: true });
    return { failure: error.message, artifacts: [], files: [] };
  }
}

export function fileSubject({ files: listing }, key) {
  if (!listing) return null;
  const all = listing.ended ? [] : [...listing.artifacts, ...listing.files];
  const file = all.find((listed) => listed.key === key);
  const gone = async () => h("p.faint", "This file no longer exists.");
  return file
    ? { id: file.route, title: file.name, version: JSON.stringify(file), load: () => preview(file) }
    : { id: key, title: "Details", version: "", load: gone };
}

export function showFiles({ files: listing }) {
  drawIfChanged(byId("files"), listing, () => {
    if (!listing) return null;
    if (listing.failure) return h("p.bad", listing.failure);
    return listing.ended ? remains(listing) : [artifacts(listing), files(listing)];
  });
}

function list(items, total, whenEmpty) {
  if (!items.length) return h("p.faint", whenEmpty);
  return [
    h("ul", items),
    total > items.length && h("p.faint", `The first ${items.length} of ${total} are listed.`),
  ];
}

const artifacts = ({ artifacts, artifact_count }) => [
  h("h2", "Artifacts"),
  list(
    artifacts.map(fileItem),
    artifact_count,
    "Delivered files, uploads and downloads appear here.",
  ),
];

function remains({ artifacts, artifact_count }) {
  const item = ({ name, origin, was_read }) =>
    h(
      "li.line",
      h("span.clip.grow.mono", name),
      tag("faint", origin),
      origin !== "upload" && (was_read ? tag("good", "read") : tag("warn", "never read")),
    );
  return [
    h("h2", "Artifacts"),
    list(artifacts.map(item), artifact_count, "The session had no artifacts."),
    h("p.faint", "The session's files were deleted when it ended, as they are at Pine."),
  ];
}

function files({ folder, files, file_count }) {
  const folderItem = (name, target) =>
    h(
      "li.line",
      button(".name.clip.mono.info", `${name}/`, () => navigate({ folder: target, row: "" })),
    );
  const items = files.map((file) =>
    file.is_dir ? folderItem(file.name, file.path) : fileItem(file),
  );
  return [
    h("h2", "Working directory", folder && h("code", ` / ${folder}`)),
    folder && h("ul", folderItem("..", folder.split("/").slice(0, -1).join("/"))),
    list(items, file_count, "This folder is empty."),
  ];
}

function fileItem(file) {
  return h(
    "li.line",
    button(".name.clip.mono", file.name, () => navigate({ row: file.key })),
    file.origin && tag("faint", file.origin),
    h("span.size.faint", size(file.size)),
    button(".quiet", "Download", () => download(file), { "aria-label": `Download ${file.name}` }),
  );
}

async function download({ route, name }) {
  try {
    saveAs(name, await (await send("GET", route, undefined, null)).blob());
  } catch (error) {
    showRefusal(byId("heading"), error.message);
  }
}
