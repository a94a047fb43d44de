// The task set and the conversation of spec/conformance.md.

import { writeDocument } from './documents.mjs';
import { AgoraError } from './errors.mjs';
import { typedTask } from './tasks.mjs';

const integer = { type: 'integer' };
const string = { type: 'string' };
const exactly = (properties) =>
  ({ type: 'object', properties, required: Object.keys(properties), additionalProperties: false });

export const conformance = [
  typedTask({
    id: 'conformance.echo',
    description: 'Returns value.',
    input: exactly({ value: {} }),
    output: {},
    run: ({ value }) => value,
  }),
  typedTask({
    id: 'conformance.add',
    description: 'Returns a + b.',
    input: exactly({ a: integer, b: integer }),
    output: integer,
    run: ({ a, b }) => a + b,
  }),
  typedTask({
    id: 'conformance.fail',
    description: 'Raises an error on purpose.',
    input: exactly({ code: string, message: string }),
    output: {},
    run({ code, message }) {
      throw new AgoraError(code, message);
    },
  }),
  typedTask({
    id: 'conformance.crash',
    description: 'Throws an ordinary exception.',
    input: exactly({ secret: string }),
    output: {},
    run({ secret }) {
      throw new Error(secret);
    },
  }),
  typedTask({
    id: 'conformance.broken',
    description: 'Returns a result that breaks its output schema.',
    input: { type: 'object', additionalProperties: false },
    output: integer,
    run: () => 'oops',
  }),
  {
    document: writeDocument(
      { name: 'conformance.counter', description: 'Counts messages.', multiround: true },
      'Send anything. The reply is the number of messages that you have sent so far, as a string.',
    ),
    answer(_, state) {
      state.count = (state.count ?? 0) + 1;
      return String(state.count);
    },
  },
];
