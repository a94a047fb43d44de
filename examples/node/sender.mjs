// node sender.mjs BASE_URL TASK_ID ARGUMENTS_AS_JSON, or import connect.

import { existsSync, realpathSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { readMetadata, readSources } from './documents.mjs';
import { FAILURE, SUCCESS, TASK, TASK_REPLY } from './envelopes.mjs';
import { AgoraError } from './errors.mjs';
import { isObject, parseJson } from './json.mjs';
import { firstProblem, fits } from './schema.mjs';
import { createTransport, errorOf, wasUnsupported } from './transport.mjs';

/** Makes `call(id, args)`, which resolves to a task's result or rejects with an AgoraError. */
export function connect(baseUrl, { token, timeoutMs = 25_000 } = {}) {
  let tasks = new Map(); // DISC-5

  async function discover(request, id) {
    tasks = readTasks(await request(`${baseUrl.replace(/\/$/, '')}/wellknown`));
    if (!tasks.has(id)) throw new AgoraError('unknown_task', `No readable task has the id ${id}.`);
    return tasks.get(id);
  }

  return async function call(id, args = {}) {
    if (!isObject(args)) throw new AgoraError('invalid_input', 'Arguments must be an object.');
    const request = createTransport({ token, timeoutMs });
    let task = tasks.get(id) ?? (await discover(request, id));
    for (;;) {
      const envelope = { protocolHash: task.hash, protocolSources: [], body: args };
      const reply = await request(baseUrl, envelope);
      if (!wasUnsupported(reply)) return readResult(reply, task.output_schema);
      task = await discover(request, id); // TASK-15
      if (task.hash === envelope.protocolHash) throw errorOf(200, reply);
    }
  };
}

export function readTasks(listing) {
  if (!isObject(listing) || fits(FAILURE, listing)) throw errorOf(200, listing);
  const tasks = new Map();
  for (const [hash, sources] of Object.entries(listing)) {
    const text = Array.isArray(sources) && readSources(hash, sources);
    const task = text && readMetadata(text)?.task;
    if (fits(TASK, task) && !tasks.has(task.id)) tasks.set(task.id, { ...task, hash }); // DISC-4
  }
  return tasks;
}

function readResult(reply, schema) {
  if (!fits(SUCCESS, reply)) throw errorOf(200, reply);
  if (!fits(TASK_REPLY, reply.body)) throw new AgoraError('bad_reply', 'Not a task reply.');
  const { result, error } = reply.body;
  if (error) throw new AgoraError(error.code, error.message, error.details); // TASK-13
  let problem;
  try {
    problem = firstProblem(schema, result);
  } catch ({ message }) {
    // The task has run, so its result is worth keeping.
    throw new AgoraError('unchecked_output', message, { result });
  }
  if (problem) throw new AgoraError('invalid_output', problem); // TASK-14
  return result;
}

async function main([baseUrl, id, json]) {
  try {
    if (!json) throw new Error('Usage: node sender.mjs BASE_URL TASK_ID ARGUMENTS_AS_JSON');
    const call = connect(baseUrl, { token: process.env.AGORA_TOKEN });
    console.log(JSON.stringify({ result: await call(id, parseJson(json)) }));
  } catch ({ code = 'usage', message, details }) {
    console.log(JSON.stringify({ error: { code, message, details } }));
    process.exitCode = 1;
  }
}

const [, script = '', ...argv] = process.argv;
if (existsSync(script) && realpathSync(script) === fileURLToPath(import.meta.url)) await main(argv);
