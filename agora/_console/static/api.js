// Requests to the receiver's public routes.

import { batches } from "./event-stream.js";
import { parse } from "./json.js";
import { currentToken, replaceToken } from "./token.js";

export const base = location.origin + location.pathname.replace(/\/$/, "");

export class Failure extends Error {
  constructor(message, { code, details, status } = {}) {
    super(message);
    Object.assign(this, { code, details, status });
  }
}

export async function request(path, { body, signal, extraHeaders } = {}) {
  for (;;) {
    const token = currentToken();
    const headers = token === null ? {} : { Authorization: `Bearer ${token}` };
    Object.assign(headers, extraHeaders);
    const post = body && {
      method: "POST",
      body: JSON.stringify(body),
      headers: { ...headers, "Content-Type": "application/json" },
    };
    let reply;
    try {
      reply = await fetch(base + path, {
        headers,
        signal,
        cache: "no-store",
        redirect: "error",
        ...post,
      });
    } catch {
      throw new Failure(
        body ? "No reply came. The request may have run." : "The receiver cannot be reached.",
      );
    }
    if (reply.ok) return reply;
    if (reply.status !== 401) throw failure(await read(reply), reply.status);
    await replaceToken(token);
  }
}

async function read(reply) {
  try {
    return parse(await reply.text()) ?? {};
  } catch {
    throw new Failure(`The reply (HTTP ${reply.status}) cannot be read.`, { status: reply.status });
  }
}

function failure({ error, code, details }, status) {
  const stale = code === "unsupported_protocol";
  const message = stale
    ? "This task has changed or is gone, and nothing ran. Reload the page."
    : error;
  return new Failure(message ?? `HTTP ${status}`, { code, details, status });
}

async function bodyOf(reply) {
  const envelope = await read(reply);
  if (envelope.status !== "success") throw failure(envelope, reply.status);
  return envelope.body;
}

const exchange = async (path, options) => bodyOf(await request(path, options));

export const runPath = (id) => `/runs/${encodeURIComponent(id)}`;

export const callEnvelope = (task, body) => ({
  protocolHash: task.hash,
  protocolSources: [],
  body,
});

/** Lists the tasks. With this header, one that has no description is not given a stand-in. */
export const discover = async () =>
  read(await request("/wellknown", { extraHeaders: { "Agora-Timeout": "30" } }));

function resultIn(body) {
  if ("result" in body) return body.result;
  throw new Failure(body.error.message, body.error);
}

/** Yields a stream's items, some at a time. One that stops before its last event is an error. */
async function* itemsIn(reply) {
  try {
    for await (const events of batches(reply.body)) {
      for (const event of events) {
        if (event.end === true) return;
        yield resultIn(event);
      }
    }
  } catch (error) {
    if (error instanceof Failure) throw error;
  }
  throw new Failure("The stream stopped before its end.", { code: "outcome_unknown" });
}

/** Calls a task. Returns `{result}`, or `{items}` if the task sends its result as it is made. */
export async function call(task, input, signal) {
  const extraHeaders = { Accept: "text/event-stream, application/json" };
  const reply = await request("/", { body: callEnvelope(task, input), extraHeaders, signal });
  if (reply.headers.get("Content-Type")?.includes("event-stream")) return { items: itemsIn(reply) };
  return { result: resultIn(await bodyOf(reply)) };
}

export const startRun = (task, body, sessionId) =>
  exchange("/runs", { body: { protocolHash: task.hash, body, sessionId } });

export const listRuns = async (query, signal) =>
  (await exchange(`/runs?${new URLSearchParams(query)}`, { signal })).runs;

export const listQuestions = async (signal) =>
  (await exchange("/questions?limit=200", { signal })).questions;

export const getRun = (id, signal) => exchange(runPath(id), { signal });

/** Returns a random id. `crypto.randomUUID` is missing over plain HTTP. */
export const newControlId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const control = (run, body) => exchange(`${runPath(run)}/controls`, { body });
