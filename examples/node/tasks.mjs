// A receiver's side of typed tasks (section 5).

import { writeDocument } from './documents.mjs';
import { AgoraError } from './errors.mjs';
import { isObject, parseJson } from './json.mjs';
import { firstProblem, fits } from './schema.mjs';

// A change here changes every task's hash (TASK-12).
const PROSE = `The body is a JSON object of arguments that fits input_schema.
The reply's body is {"result": VALUE}, where VALUE fits output_schema,
or {"error": {"code": STRING, "message": STRING}}.
A body that is a string is read as JSON text, and is answered with JSON text.`;

/** Makes a protocol for createReceiver from two schemas and a function, which may be async. */
export function typedTask(task) {
  const { id, description, input: input_schema, output: output_schema } = task;
  const metadata = { name: id, description, multiround: false };
  return {
    document: writeDocument({ ...metadata, task: { id, input_schema, output_schema } }, PROSE),
    async answer(body) {
      if (typeof body !== 'string') return reply(task, body);
      return JSON.stringify(await reply(task, readArguments(body))); // TASK-7
    },
  };
}

function readArguments(text) {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

async function reply({ id, input, output, run }, args) {
  const problem = isObject(args) ? firstProblem(input, args) : 'Cannot read a JSON object.';
  if (problem) return { error: { code: 'invalid_input', message: problem } };

  let result;
  try {
    // What must fit the schema is the value on the wire, where a Date is a string and NaN is null.
    result = JSON.parse(JSON.stringify((await run(args)) ?? null));
  } catch (error) {
    if (error instanceof AgoraError) return errorAfterRun(error.code, error.message, error.details);
    console.error(`${id} failed:`, error);
    return errorAfterRun('task_failed', 'The task failed.'); // Its text may hold a secret (TASK-9).
  }
  if (fits(output, result)) return { result };
  return errorAfterRun('invalid_output', 'The result breaks the output schema.');
}

const errorAfterRun = (code, message, details) =>
  ({ error: { code, message, details, ran: true } });
