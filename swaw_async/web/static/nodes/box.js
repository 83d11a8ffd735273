// One box of the graph: a node, or all the instances of one.

import { fill, svg } from "../common/dom.js";
import { number } from "../common/format.js";
import { LOOKS_BY_URGENCY, SHAPES, STATE_OF_LOOK } from "../common/states.js";

const LINE = 14;
const DIGIT_WIDTH = 6.5;
// The server leaves room for as many.
const MOST_COUNTS = 4;
const shape = (look, x, y) => svg("path", { class: `mark ${look}`, d: SHAPES[look], transform: `translate(${x} ${y}) scale(.75)` });

export class Box {
  #painted = "";

  constructor(tile, isFolded, onclick) {
    Object.assign(this, { tile, isFolded });
    const { width, height, lines } = tile;
    const top = (height - LINE * (lines.length + (tile.note ? 1 : 0))) / 2 + 11;
    const outline = { width, height, rx: tile.look === "join" ? 18 : 6 };
    this.tip = svg("title", {}, tile.id);
    this.marks = svg("g");
    this.note = svg("g", { class: "note", transform: `translate(16 ${top + LINE * lines.length})` }, svg("text", {}, tile.note.trim()));
    this.element = svg("g", {
      class: `box ${tile.look}`, "data-node": tile.id, transform: `translate(${tile.x} ${tile.y})`, onclick,
    },
      this.tip,
      isFolded && svg("rect", { ...outline, x: 4, y: 4 }),
      svg("rect", outline),
      lines.map((line, at) => svg("text", { x: 16, y: top + LINE * at }, line)),
      this.note, this.marks);
  }

  /** `counts` has the number of its nodes for each look, and `flag` is `{ sign, kind, text }`. */
  paint(counts, flag, isDimmed) {
    const wanted = JSON.stringify([counts, flag, isDimmed]);
    if (wanted === this.#painted) return;
    this.#painted = wanted;
    const { element, tile } = this;
    const looks = LOOKS_BY_URGENCY.filter((look) => counts[look]);
    element.classList.toggle("dimmed", isDimmed);
    element.dataset.flag = flag?.kind ?? "";
    if (looks.length) Object.assign(element.dataset, { look: looks[0], state: STATE_OF_LOOK[looks[0]] ?? looks[0] });
    const words = looks.map((look) => (this.isFolded ? `${number(counts[look])} ${look}` : look)).join(", ");
    this.tip.textContent = [tile.id, words, flag?.text].filter(Boolean).join("\n");
    fill(this.marks,
      looks.length > 0 && shape(looks[0], 7, tile.height / 2 - 6),
      flag && svg("g", { class: "flag", transform: `translate(${tile.width - 2} 1)` },
        svg("circle", { r: 7 }), svg("text", { y: 4 }, flag.sign)));
    if (this.isFolded && looks.length) this.#showCounts(counts, looks);
  }

  #showCounts(counts, looks) {
    let x = 7;
    fill(this.note, looks.slice(0, MOST_COUNTS).map((look) => {
      const text = String(counts[look]);
      const parts = [shape(look, x, -10), svg("text", { x: x + 6 }, text)];
      x += 19 + DIGIT_WIDTH * text.length;
      return parts;
    }));
  }
}
