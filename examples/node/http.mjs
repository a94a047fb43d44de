// A receiver's HTTP: the token, the limits, and errors as envelopes (sections 1, 7 and 8).

import { createHash, timingSafeEqual } from 'node:crypto';
import { createServer } from 'node:http';
import { REQUEST } from './envelopes.mjs';
import { Failure } from './errors.mjs';
import { parseJson } from './json.mjs';
import { firstProblem } from './schema.mjs';

const MAX_BYTES = 1024 * 1024;

/** A server that answers with the JSON that `handle` returns, or the Failure that it throws. */
export function createJsonServer(handle, token) {
  const server = createServer(async (request, response) => {
    try {
      if (token) authorize(request, token);
      send(response, 200, await handle(request));
    } catch (error) {
      const { status, envelope, headers } = error instanceof Failure ? error : ourFault(error);
      send(response, status, envelope, headers);
    }
  });
  // Node's own answer to broken HTTP has no body (ERR-1).
  return server.on('clientError', (_, socket) => {
    const { envelope } = new Failure(400, 'invalid_request', 'Unreadable HTTP');
    const head = 'HTTP/1.1 400 Bad Request\r\nContent-Type: application/json\r\nConnection: close';
    socket.end(`${head}\r\n\r\n${JSON.stringify(envelope)}`, () => socket.destroy());
  });
}

function send(response, status, value, headers) {
  const text = JSON.stringify(value);
  response.writeHead(status, { 'Content-Type': 'application/json', ...headers }).end(text);
}

// Something may have run, so this must not be a reply that section 8 marks "No" (ERR-3).
function ourFault(error) {
  console.error(error);
  return new Failure(500, 'internal_error', 'Internal error');
}

function authorize(request, token) {
  const [, given = ''] = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '') ?? [];
  // Digests have one length, so the time taken tells nothing about the token.
  const digest = (text) => createHash('sha256').update(text).digest();
  if (timingSafeEqual(digest(given), digest(token))) return;
  throw new Failure(401, 'unauthorized', 'Bad or missing token', { 'WWW-Authenticate': 'Bearer' });
}

export async function readEnvelope(request) {
  if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) {
    throw new Failure(415, 'invalid_request', 'Send application/json');
  }
  const chunks = [];
  let size = 0;
  let envelope;
  try {
    // Read to the end even past the limit: a sender cut off in mid-upload would miss the 413.
    for await (const chunk of request) {
      size += chunk.length;
      if (size <= MAX_BYTES) chunks.push(chunk);
    }
    if (size > MAX_BYTES) throw new Failure(413, 'too_large', 'The request is too large');
    envelope = parseJson(new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)));
  } catch (error) {
    if (error instanceof Failure) throw error;
    if (error instanceof RangeError) throw new Failure(400, 'too_large', error.message);
    throw new Failure(400, 'invalid_request', 'The request is not UTF-8 JSON');
  }
  const problem = firstProblem(REQUEST, envelope);
  if (problem) throw new Failure(400, 'invalid_request', problem);
  return envelope;
}
