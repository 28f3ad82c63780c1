// A session's artifacts and working files. Whatever they hold is shown as text or in an <img>.

import { showError } from "./actions.js";
import { get, path, send, sessionPath } from "./api.js";
import { showDetails } from "./details.js";
import { button, byId, drawIfChanged, h, tag } from "./dom.js";
import { size } from "./format.js";
import { pollNow } from "./polling.js";

const TEXT_BYTES = 256 * 1024;
const PICTURE_BYTES = 16 * 2 ** 20;
const PICTURE_TYPES = /^image\/(png|jpeg|gif|webp|avif|bmp|svg\+xml)$/;
const REVOKE_MS = 10_000;
let listed = { route: "", folder: "" };

export async function showFiles(address) {
  const route = sessionPath(address);
  if (listed.route !== route) listed = { route, folder: "" };
  const { folder } = listed;
  const listing = await get(route + path`/files?path=${folder}`).catch((error) => {
    if (![400, 404].includes(error.status)) throw error;
    if (folder) enter(""); // it is gone, or has become a link that leads outside
    return { failure: error.message };
  });
  drawIfChanged(byId("files"), [route, folder, listing], () =>
    listing.failure
      ? h("p.bad", listing.failure)
      : [artifacts(route, listing), files(route, folder, listing)],
  );
}

function enter(folder) {
  listed.folder = folder;
  pollNow();
}

function list(items, total, whenEmpty) {
  if (!items.length) return h("p.faint", whenEmpty);
  return [
    h("ul", items),
    total > items.length && h("p.faint", `The first ${items.length} of ${total} are listed.`),
  ];
}

function artifacts(route, { artifacts, artifact_count }) {
  const items = artifacts.map((artifact) =>
    fileItem({
      ...artifact,
      name: artifact.filename,
      route: route + path`/artifacts/${artifact.id}`,
    }),
  );
  return [
    h("h2", "Artifacts"),
    list(items, artifact_count, "Delivered files, uploads and downloads appear here."),
  ];
}

function files(route, folder, { files, file_count }) {
  const folderItem = (name, target) =>
    h(
      "li.line",
      button(".name.clip.mono.info", `${name}/`, () => enter(target)),
    );
  const items = files.map((file) => {
    const name = file.path.split("/").at(-1);
    if (file.is_dir) return folderItem(name, file.path);
    return fileItem({ ...file, name, route: route + path`/file?path=${file.path}` });
  });
  return [
    h("h2", "Working directory", folder && h("code", ` / ${folder}`)),
    folder && h("ul", folderItem("..", folder.split("/").slice(0, -1).join("/"))),
    list(items, file_count, "This folder is empty."),
  ];
}

function fileItem(file) {
  return h(
    "li.line",
    button(".name.clip.mono", file.name, () => showDetails(file.name, () => preview(file))),
    file.origin && tag("faint", file.origin),
    h("span.size.faint", size(file.size)),
    button(".quiet", "Download", () => download(file).catch(showError), {
      "aria-label": `Download ${file.name}`,
    }),
  );
}

/** The start of a file, without fetching the rest. */
async function firstBytes(route, limit) {
  const reader = (await send("GET", route)).body.getReader();
  const chunks = [];
  for (let length = 0; length < limit; length += chunks.at(-1).length) {
    const { done, value } = await reader.read();
    if (done) break;
    chunks.push(value);
  }
  await reader.cancel();
  return new Blob(chunks).slice(0, limit);
}

const dataUrl = (blob) =>
  new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.readAsDataURL(blob);
  });

async function preview(file) {
  const facts = `${file.content_type} · ${size(file.size)}`;
  if (PICTURE_TYPES.test(file.content_type) && file.size <= PICTURE_BYTES) {
    const blob = new Blob([await firstBytes(file.route, PICTURE_BYTES)], {
      type: file.content_type,
    });
    return [h("p.faint", facts), h("img", { src: await dataUrl(blob), alt: file.name })];
  }
  const text = await (await firstBytes(file.route, TEXT_BYTES)).text();
  if (text.includes("\0")) return [h("p.faint", `${facts} · not text, so download it to look`)];
  const part = file.size > TEXT_BYTES ? ` · the first ${size(TEXT_BYTES)}` : "";
  return [h("p.faint", facts + part), h("pre", text)];
}

async function download({ route, name }) {
  const bytes = await (await send("GET", route, undefined, null)).blob();
  // A blob: URL shares this origin, so its type must be one that no browser renders.
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), REVOKE_MS);
}
