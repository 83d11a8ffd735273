// Calls to the server. Addresses are relative, so that they carry the token.

const UNANSWERED = {
  "no-answer": "swaw ui does not answer, so this page may be out of date. Start it again, and open the address that it prints.",
  restarted: "swaw ui has been started again, so this page is out of date. Open the address that it printed.",
};

export class Refusal extends Error {
  constructor(problems, questions = []) {
    super(problems[0].message);
    const { code } = problems[0];
    Object.assign(this, { problems, questions, code, isUnanswered: Object.hasOwn(UNANSWERED, code) });
  }
}

export function query(values) {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}`.replaceAll("%2F", "/") : "";
}

/** Says at the top of the page that the server is lost, or takes that back. */
function noteConnection(code) {
  const banner = document.getElementById("offline");
  banner.hidden = !code;
  if (!code) return;
  if (banner.textContent !== UNANSWERED[code]) banner.textContent = UNANSWERED[code];
  throw new Refusal([{ code, message: UNANSWERED[code] }]);
}

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch((error) => {
    if (error.name === "AbortError") throw error;
    noteConnection("no-answer");
  });
  noteConnection(response.status === 403 ? "restarted" : null);
  if (response.ok) return response;
  if (response.headers.get("content-type") === "application/json") {
    const { error, questions } = await response.json();
    throw new Refusal(error.problems, questions);
  }
  throw new Refusal([{ code: `http-${response.status}`, message: await response.text() }]);
}

export const get = async (path, values = {}, signal = undefined) =>
  (await request(path + query(values), { signal })).json();

export async function post(path, body = {}, signal = undefined) {
  const headers = { "content-type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body), signal })).json();
}

/** Once the server has answered: each line that it streams, parsed. */
export const lines = async (path, values, signal) => linesOf(await request(path + query(values), { signal }));

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const whole = (rest + part.value).split("\n");
    rest = whole.pop();
    for (const line of whole) yield JSON.parse(line);
  }
}
