// A receiver's routes (sections 1, 3 and 4).

import { Conversations } from './conversations.mjs';
import { hashOf, normalHash } from './documents.mjs';
import { UNSUPPORTED } from './envelopes.mjs';
import { Failure } from './errors.mjs';
import { createJsonServer, readEnvelope } from './http.mjs';

/**
 * An HTTP server for some protocols. A protocol is `{document, answer(body, state)}`, where
 * `answer` gives the reply's body and `state` is an object that lasts for one conversation.
 */
export function createReceiver(protocols, { token } = {}) {
  const byHash = new Map(protocols.map((protocol) => [hashOf(protocol.document), protocol]));
  const conversations = new Conversations();

  function discover() {
    return Object.fromEntries([...byHash].map(([hash, { document }]) => [hash, [document]]));
  }

  // The sender's sources are never read, which meets DOC-9, DOC-10 and TASK-16.
  async function start(request) {
    const { protocolHash = null, multiround, body } = await readEnvelope(request);
    if (protocolHash === null) throw new Failure(200, 'no_model', 'No plain language here');
    const hash = normalHash(protocolHash);
    if (!byHash.has(hash)) throw new Failure(200, 'unsupported_protocol', UNSUPPORTED);
    return answer(multiround ? conversations.open(hash) : { hash, state: {} }, body);
  }

  async function follow(request, id) {
    const { protocolHash = null, body } = await readEnvelope(request);
    const conversation = conversations.find(id);
    if (protocolHash !== null && normalHash(protocolHash) !== conversation.hash) {
      throw new Failure(400, 'invalid_request', 'The conversation has another protocol');
    }
    return answer(conversation, body);
  }

  async function answer({ hash, state, id, expires }, body) {
    const success = { status: 'success', body: await byHash.get(hash).answer(body, state) };
    return id ? { ...success, conversationId: id, conversationExpires: expires } : success;
  }

  function close(id) {
    conversations.close(id);
    return { status: 'success' };
  }

  function methodsAt(path) {
    if (path === '/') return { POST: start };
    if (path === '/wellknown') return { GET: discover };
    const [, id] = /^\/conversations\/([^/]+)$/.exec(path) ?? [];
    if (id) return { POST: (request) => follow(request, id), DELETE: () => close(id) };
    throw new Failure(404, 'not_found', 'Unknown path');
  }

  return createJsonServer((request) => {
    const methods = methodsAt(request.url.split('?')[0]);
    if (methods[request.method]) return methods[request.method](request);
    const headers = { Allow: Object.keys(methods).join(', ') };
    throw new Failure(405, 'invalid_request', 'Method not allowed', headers);
  }, token);
}
