// Calls to the server. Addresses are relative, so that they carry the token.

export class Refusal extends Error {
  constructor(problems, questions = []) {
    super(problems[0].message);
    Object.assign(this, { problems, questions });
  }
}

export function query(values) {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}`.replaceAll("%2F", "/") : "";
}

async function request(path, options) {
  const offline = document.getElementById("offline");
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    offline.hidden = false;
    const message = "swaw ui does not answer; start it again, and open the address that it prints";
    throw new Refusal([{ code: "no-answer", message }]);
  }
  offline.hidden = true;
  if (response.ok) return response;
  if (response.headers.get("content-type") === "application/json") {
    const { error, questions } = await response.json();
    throw new Refusal(error.problems, questions);
  }
  throw new Refusal([{ code: `http-${response.status}`, message: await response.text() }]);
}

export const get = async (path, values = {}, signal = undefined) =>
  (await request(path + query(values), { signal })).json();

export async function post(path, body = {}) {
  const headers = { "content-type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** Each line of a streamed answer, parsed. */
export async function* lines(path, values, signal) {
  const response = await request(path + query(values), { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const whole = (rest + part.value).split("\n");
    rest = whole.pop();
    for (const line of whole) yield JSON.parse(line);
  }
}
