// A list of any length, of which only the rows in view are elements.

import { h } from "./dom.js";

const MARGIN = 200; // pixels drawn beyond the view
const PADDING = 6;

export class WindowedList {
  rows = [];
  #tops = [PADDING];
  #shown = new Map(); // by row key: { element, signature }
  #canvas = h("div", { role: "presentation" });

  /** `build(row)` makes an element, which is kept for as long as `signature(row)` stays. */
  constructor(viewport, { height, build, signature, painted }) {
    Object.assign(this, { viewport, height, build, signature, painted });
    viewport.append(this.#canvas);
    viewport.addEventListener("scroll", () => this.paint(), { passive: true });
  }

  get atEnd() {
    const { scrollTop, scrollHeight, clientHeight } = this.viewport;
    return scrollHeight - scrollTop - clientHeight < 2 * PADDING;
  }

  show(rows) {
    this.rows = rows;
    this.#tops = [PADDING];
    for (const row of rows) this.#tops.push(this.#tops.at(-1) + this.height(row));
    this.#canvas.style.height = `${this.#tops.at(-1) + PADDING}px`;
  }

  clear() {
    this.#shown.clear();
    this.#canvas.replaceChildren();
  }

  scrollToEnd() {
    this.viewport.scrollTop = this.viewport.scrollHeight;
  }

  reveal(index) {
    const { viewport } = this;
    const lowest = this.#tops[index + 1] + PADDING - viewport.clientHeight;
    viewport.scrollTop = Math.min(
      Math.max(viewport.scrollTop, lowest),
      this.#tops[index] - PADDING,
    );
  }

  center(index) {
    const middle = (this.#tops[index] + this.#tops[index + 1]) / 2;
    this.viewport.scrollTop = middle - this.viewport.clientHeight / 2;
  }

  shows(index) {
    const { scrollTop, clientHeight } = this.viewport;
    return scrollTop < this.#tops[index + 1] && this.#tops[index] < scrollTop + clientHeight;
  }

  paint() {
    const { scrollTop, clientHeight } = this.viewport;
    const last = Math.min(this.#indexAt(scrollTop + clientHeight + MARGIN), this.rows.length - 1);
    const wanted = new Map();
    for (let index = this.#indexAt(scrollTop - MARGIN); index <= last; index++) {
      wanted.set(this.rows[index].key, this.#item(index));
    }
    for (const [key, item] of this.#shown) if (wanted.get(key) !== item) item.element.remove();
    // In reading order, and without moving an element that a pointer may be pressing.
    let following = this.#canvas.firstChild;
    for (const { element } of wanted.values()) {
      if (element === following) following = element.nextSibling;
      else this.#canvas.insertBefore(element, following);
    }
    this.#shown = wanted;
    this.painted();
  }

  #item(index) {
    const row = this.rows[index];
    const signature = this.signature(row);
    let item = this.#shown.get(row.key);
    if (item?.signature !== signature) item = { signature, element: this.build(row) };
    item.element.style.top = `${this.#tops[index]}px`;
    item.element.style.height = `${this.height(row)}px`;
    return item;
  }

  #indexAt(y) {
    let [low, high] = [0, this.rows.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#tops[middle + 1] <= y) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
