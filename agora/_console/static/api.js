// Requests to the receiver's public routes.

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

async function exchange(path, options) {
  const reply = await request(path, options);
  const envelope = await read(reply);
  if (envelope.status !== "success") throw failure(envelope, reply.status);
  return envelope.body;
}

export const runPath = (id) => `/runs/${encodeURIComponent(id)}`;

export const callEnvelope = (task, body) => ({
  protocolHash: task.hash,
  protocolSources: [],
  body,
});

/** Lists the tasks. With this header, one that has no description is not given a stand-in. */
export const discover = async () =>
  read(await request("/wellknown", { extraHeaders: { "Agora-Timeout": "30" } }));

export async function call(task, input) {
  const body = await exchange("/", { body: callEnvelope(task, input) });
  if ("result" in body) return body.result;
  throw new Failure(body.error.message, body.error);
}

export const startRun = (task, body) =>
  exchange("/runs", { body: { protocolHash: task.hash, body } });

export const listRuns = async (query, signal) =>
  (await exchange(`/runs?${new URLSearchParams(query)}`, { signal })).runs;

export const listQuestions = async (signal) =>
  (await exchange("/questions?limit=200", { signal })).questions;

export const getRun = (id, signal) => exchange(runPath(id), { signal });

/** Returns a random id. `crypto.randomUUID` is missing over plain HTTP. */
export const newControlId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const control = (run, body) => exchange(`${runPath(run)}/controls`, { body });
