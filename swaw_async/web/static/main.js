// Shows the page that the address names, and owns the keys that work everywhere.

import { get } from "./common/api.js";
import { guardClicks } from "./common/clicks.js";
import { fill } from "./common/dom.js";
import { foldedId } from "./common/format.js";
import { current, go, link } from "./common/route.js";
import { refusal } from "./common/widgets.js";
import { HistoryPage } from "./history/page.js";
import { MapPage } from "./map/page.js";
import { PlanPage } from "./plan/page.js";
import { RunPage } from "./run/page.js";

// A page has an `element`, and `show(route)`, which hears of each change of the address.
const PAGES = { map: MapPage, plan: PlanPage, run: RunPage, runs: HistoryPage };
const main = document.querySelector("main");
const [toMap, toRuns] = ["to-map", "to-runs"].map((id) => document.getElementById(id));
let open = null;

function show(about) {
  const route = current();
  if (!Object.hasOwn(PAGES, route.page)) return go(link("map", "core"), { replace: true });
  const key = route.page === "map" ? "map" : `${route.page}/${route.path}`;
  if (open?.key !== key) {
    open?.leaving.abort();
    const leaving = new AbortController();
    open = { key, leaving, page: new PAGES[route.page](route, about, leaving.signal) };
    fill(main, open.page.element);
  }
  const isMap = ["map", "plan"].includes(route.page);
  if (isMap) toMap.href = link("map", foldedId(route.path));
  toMap.setAttribute("aria-current", isMap);
  toRuns.setAttribute("aria-current", !isMap);
  document.title = `${route.path || (isMap ? "Map" : "Runs")} · swaw`;
  open.page.show(route);
}

function onKey(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) return open?.page.submit?.();
  const isTyping = event.target.matches("input:not([type=checkbox]), select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = {
    m: () => toMap.click(),
    r: () => toRuns.click(),
    "/": () => open?.page.focusFilter(),
    "?": () => document.getElementById("keys").togglePopover(),
  }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
}

try {
  guardClicks();
  const about = await get("about");
  document.getElementById("project").textContent = `${about.project} · ${about.user}`;
  addEventListener("hashchange", () => show(about));
  addEventListener("keydown", onKey);
  show(about);
} catch (error) {
  fill(main, refusal(error));
}
