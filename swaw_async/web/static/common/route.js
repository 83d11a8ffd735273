// All that a page shows is named in the address: #/PAGE/PATH?OPTIONS.

import { query } from "./api.js";

export function current() {
  const [place, options] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  const [page, ...path] = place.split("/").filter(Boolean);
  return { page, path: path.join("/"), options: Object.fromEntries(new URLSearchParams(options)) };
}

export const link = (page, path = "", options = {}) => `#/${page}${path && "/"}${path}${query(options)}`;

/** With `replace`, the back button passes over the place that is left. */
export function go(address, { replace = false } = {}) {
  if (address === location.hash) return;
  if (replace) history.replaceState(history.state, "", address);
  else history.pushState(null, "", address);
  dispatchEvent(new Event("hashchange"));
}

const kept = new Map();

/** An object for what no address should hold, such as a scroll position. Back and Forward give the same again. */
export function keptForBack() {
  if (!history.state) history.replaceState(crypto.randomUUID(), "");
  if (!kept.has(history.state)) kept.set(history.state, {});
  return kept.get(history.state);
}

function withOptions(changes) {
  const { page, path, options } = current();
  return link(page, path, { ...options, ...changes });
}

export const setOptions = (changes, how) => go(withOptions(changes), how);

/** Keeps options for a reload or the back button, and does not tell the page. */
export const noteOptions = (changes) => history.replaceState(history.state, "", withOptions(changes));
