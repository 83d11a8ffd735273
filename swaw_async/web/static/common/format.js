// Numbers, times and ids as people read them.

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const shortId = (runId) => runId.slice(-8);

export function duration(milliseconds) {
  const seconds = Math.max(0, milliseconds) / 1000;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function moment(unixMs) {
  const date = new Date(unixMs);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? "today" : date.toLocaleDateString("en", { dateStyle: "medium" });
  return `${day} ${date.toLocaleTimeString("en-GB")}`;
}

export function bytes(count) {
  const power = Math.min(3, Math.floor(Math.log2(count || 1) / 10));
  return power ? `${(count / 1024 ** power).toFixed(1)} ${"KMG"[power - 1]}iB` : `${count} B`;
}

export const shellWord = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`;

export const paramWords = (params) =>
  Object.entries(params).map(([name, value]) => `${name}=${shellWord(value)}`).join(" ");

/** The id in the map of the node that this is, or is an instance of. */
export const foldedId = (nodeId) => nodeId.replace(/\/@[^/]+/g, "");

/** One node, or several instances of one. */
export const nodesName = (ids) => (ids.length === 1 ? ids[0] : `${foldedId(ids[0])} (${counted(ids.length, "instance")})`);

/** The first items as `show` gives them, and then how many more there are. */
export const firstFew = (items, most, show = (item) => item) =>
  [...items.slice(0, most).map(show), ...(items.length > most ? [`and ${number(items.length - most)} more`] : [])];

/** The leading `a/b/` that all the ids have. */
export function sharedDirectory(ids) {
  const directory = (id) => id.slice(0, id.lastIndexOf("/", id.length - 2) + 1);
  let shared = directory(ids[0] ?? "");
  for (const id of ids) while (!id.startsWith(shared)) shared = directory(shared);
  return shared;
}

/** How a Run stands: the state whose look it takes, and a word for it. */
export function outcome({ state, exitCode, error }) {
  if (state === "running") return { state, word: "running" };
  const stopped = /^(cancelled|interrupted)/.exec(error ?? "");
  if (stopped) return { state: "skipped", word: stopped[1] };
  return exitCode === 0 ? { state: "succeeded", word: "succeeded" } : { state: "failed", word: "failed" };
}
