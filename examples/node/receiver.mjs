// node receiver.mjs [PORT]

import { conformance } from './conformance.mjs';
import { createReceiver } from './routes.mjs';
import { typedTask } from './tasks.mjs';

const wordCount = typedTask({
  id: 'word_count',
  description: 'Counts the words in a text. White space separates words.',
  input: { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] },
  output: { type: 'integer' },
  run: ({ text }) => text.match(/\S+/g)?.length ?? 0,
});

const server = createReceiver([wordCount, ...conformance], { token: process.env.AGORA_TOKEN });
server.listen(Number(process.argv[2] ?? 5000), '127.0.0.1', () => {
  console.log(`Serving at http://127.0.0.1:${server.address().port}`);
});
