// Builds elements. Strings only ever become text nodes and attribute values, never markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "css") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export const h = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces an element's children. Lists are flattened, and absent parts are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Like `fill`, but leaves alone what looks the same, which keeps focus and selected text. */
export function refill(element, ...children) {
  const wanted = fill(element.cloneNode(false), children);
  if (!wanted.isEqualNode(element)) fill(element, [...wanted.childNodes]);
}

/** A function that does the work once, before the next frame, however often it is called. */
export function batched(work) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      work();
    });
  };
}

/** Repeats the work while the tab is visible, until the signal aborts. */
export async function every(milliseconds, signal, work) {
  while (!signal.aborted) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (!signal.aborted && !document.hidden) await work();
  }
}
