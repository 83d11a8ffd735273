// Builds elements. Strings only ever become text nodes and attribute values, never markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "css") for (const [key, one] of Object.entries(value)) element.style.setProperty(key, one ?? "");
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
  const wanted = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) wanted.append(child);
  element.replaceChildren(wanted);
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

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A function that does the work once it has not been called for so long. */
export function debounced(milliseconds, work) {
  let timer = null;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}

/** Repeats the work while the tab is visible, until the signal aborts. */
export async function every(milliseconds, signal, work) {
  while (!signal.aborted) {
    await pause(milliseconds);
    if (!signal.aborted && !document.hidden) await work();
  }
}
