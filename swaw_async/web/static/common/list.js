// A list of any length, of which only the rows in sight are in the document.

import { batched, fill, h, refill } from "./dom.js";

const SPARE_ROWS = 6;
// Browsers cap an element's height. Past this, a pixel of scrolling moves more than a pixel.
const TALLEST = 8_000_000;
let lists = 0;

export class VirtualList {
  #items = [];
  #selected = -1;
  #rows = new Map();
  #name = `list${lists++}`;
  #sheet = h("div", { class: "sheet", role: "presentation" });
  #isRevealDue = false;
  #wantedFirstRow = null;
  // The row at the top, with the share of it that is scrolled out of sight.
  firstRow = 0;

  /** `onSelect(item, byKey)` hears of clicks and arrow keys, and `onOpen(item)` of Enter. */
  constructor({ label, rowHeight, cells, onSelect, onOpen, onDoubleClick, onShow }) {
    Object.assign(this, { rowHeight, cells, onSelect, onOpen, onDoubleClick, onShow });
    this.redraw = batched(() => this.#draw());
    this.element = h("div", {
      class: "list", role: "listbox", tabindex: 0, "aria-label": label,
      onscroll: () => this.#draw(), onkeydown: (event) => this.#key(event),
    }, this.#sheet);
    new ResizeObserver(this.redraw).observe(this.element);
  }

  /** Scrolls to the selected row only with `reveal`, so that updates do not move the list. */
  show(items, selected = -1, reveal = false) {
    this.#items = items;
    this.#selected = selected;
    this.#isRevealDue ||= reveal && selected >= 0;
    this.redraw();
  }

  scrollToRow(row) {
    this.#wantedFirstRow = row;
    this.redraw();
  }

  /** Takes the focus from a filter, and moves on by a row. */
  enter() {
    this.element.focus();
    this.#move(1);
  }

  /** Opens the selected row, or else the first. */
  openSelected() {
    if (this.#items.length) this.onOpen?.(this.#items[Math.max(0, this.#selected)]);
  }

  #move(step) {
    if (!this.#items.length) return;
    const index = Math.max(0, Math.min(this.#items.length - 1, this.#selected + step));
    this.show(this.#items, index, true);
    this.onSelect(this.#items[index], true);
  }

  #key(event) {
    if (event.altKey || event.ctrlKey || event.metaKey || !this.#items.length) return;
    const page = Math.floor(this.element.clientHeight / this.rowHeight) - 1;
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
    if (step) this.#move(step);
    else if (event.key === "Enter") this.openSelected();
    else return;
    event.preventDefault();
  }

  #row(index) {
    return h("div", {
      class: "row", role: "option", id: `${this.#name}-${index}`, "aria-posinset": index + 1,
      css: { height: `${this.rowHeight}px` },
      // A click would be lost if a live row's cells changed between press and release.
      onmousedown: (event) => event.button === 0 && this.onSelect(this.#items[index], false),
      ondblclick: () => this.onDoubleClick?.(this.#items[index]),
    });
  }

  #draw() {
    const { element, rowHeight } = this;
    const sight = element.clientHeight;
    if (!sight) return;
    const whole = this.#items.length * rowHeight;
    this.#sheet.style.height = `${Math.min(whole, TALLEST)}px`;
    const gear = whole > TALLEST ? (whole - sight) / (TALLEST - sight) : 1;
    if (this.#wantedFirstRow !== null) element.scrollTop = (this.#wantedFirstRow * rowHeight) / gear;
    this.#wantedFirstRow = null;
    if (this.#isRevealDue) {
      const top = this.#selected * rowHeight;
      element.scrollTop = Math.max(top + rowHeight - sight, Math.min(top, element.scrollTop * gear)) / gear;
      this.#isRevealDue = false;
    }
    const offset = element.scrollTop * gear;
    this.firstRow = offset / rowHeight;
    const first = Math.max(0, Math.floor(offset / rowHeight) - SPARE_ROWS);
    const end = Math.min(this.#items.length, Math.ceil((offset + sight) / rowHeight) + SPARE_ROWS);
    const rows = new Map();
    for (let index = first; index < end; index++) {
      const row = this.#rows.get(index) ?? this.#row(index);
      row.style.top = `${index * rowHeight - offset + element.scrollTop}px`;
      row.setAttribute("aria-selected", index === this.#selected);
      row.setAttribute("aria-setsize", this.#items.length);
      refill(row, this.cells(this.#items[index]));
      rows.set(index, row);
    }
    if (rows.size !== this.#rows.size || !this.#rows.has(first) || !this.#rows.has(end - 1)) {
      fill(this.#sheet, [...rows.values()]);
    }
    this.#rows = rows;
    element.setAttribute("aria-activedescendant", rows.get(this.#selected)?.id ?? "");
    this.onShow?.(this.#items.slice(first, end));
  }
}
