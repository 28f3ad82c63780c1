// A file's contents in the details pane. Whatever it holds is shown as text or in an <img>.

import { send } from "./api.js";
import { h } from "./dom.js";
import { size } from "./format.js";

const TEXT_BYTES = 256 * 1024;
const PICTURE_BYTES = 16 * 2 ** 20;
const PICTURE_TYPES = /^image\/(png|jpeg|gif|webp|avif|bmp|svg\+xml)$/;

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

export async function preview(file) {
  const facts = `${file.content_type} · ${size(file.size)}`;
  if (PICTURE_TYPES.test(file.content_type) && file.size <= PICTURE_BYTES) {
    const blob = new Blob([await firstBytes(file.route, PICTURE_BYTES)], {
      type: file.content_type,
    });
    return [h("p.faint", facts), h("img", { src: await dataUrl(blob), alt: file.name })];
  }
  const text = await (await firstBytes(file.route, TEXT_BYTES)).text();
  if (text.includes("\0")) return [h("p.faint", `${facts} · not text; download it to open it`)];
  const part = file.size > TEXT_BYTES ? ` · the first ${size(TEXT_BYTES)}` : "";
  return [h("p.faint", facts + part), h("pre", text)];
}
