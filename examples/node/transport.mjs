// A sender's HTTP: the token, the deadline, and when a request may be repeated (sections 7 and 8).

import { setTimeout as sleep } from 'node:timers/promises';
import { FAILURE, UNSUPPORTED } from './envelopes.mjs';
import { AgoraError } from './errors.mjs';
import { fits } from './schema.mjs';

const MAX_REQUESTS = 10; // ERR-6

/**
 * Makes `request(url, envelope?)` for one call, whose requests share a deadline and a limit.
 * It resolves to the JSON of an HTTP 200, or to undefined if that is unreadable.
 */
export function createTransport({ token, timeoutMs }) {
  const deadline = Date.now() + timeoutMs;
  const signal = AbortSignal.timeout(timeoutMs);
  let sent = 0;

  return async function request(url, envelope) {
    for (let backoff = 250; sent < MAX_REQUESTS; backoff = Math.min(backoff * 2, 2000)) {
      sent += 1;
      const { status, headers, reply } = await exchange(url, envelope, token, signal);
      if (status === 200) return reply;
      const pause = Math.max(retryAfterMs(headers.get('Retry-After')), backoff);
      const canWait = sent < MAX_REQUESTS && Date.now() + pause < deadline;
      if (!canWait || !wasBusy(status, reply)) throw errorOf(status, reply);
      await sleep(pause);
    }
    throw new AgoraError('too_many_requests', `Gave up after ${MAX_REQUESTS} requests.`);
  };
}

async function exchange(url, envelope, token, signal) {
  const init = { headers: {}, signal, redirect: 'manual' }; // AUTH-4
  if (token) init.headers.Authorization = `Bearer ${token}`;
  if (envelope) {
    init.method = 'POST';
    init.headers['Content-Type'] = 'application/json';
    init.body = JSON.stringify(envelope);
  }
  try {
    const response = await fetch(url, init);
    const reply = await response.json().catch(() => signal.throwIfAborted());
    return { status: response.status, headers: response.headers, reply };
  } catch (error) {
    // It may have run, so it is not repeated (ERR-5).
    if (signal.aborted) throw new AgoraError('timeout', 'No reply came in time.');
    // The message of fetch's own error can quote the token.
    throw new AgoraError('no_reply', error.cause?.message || 'The request failed.');
  }
}

function retryAfterMs(header) {
  return (/^[\d.]+$/.test(header) ? header * 1000 : Date.parse(header) - Date.now()) || 0;
}

// A 503 without these codes may come from a proxy, after the task has run (ERR-7).
function wasBusy(status, reply) {
  if (reply?.ran === true) return false;
  if (status === 429) return true;
  return status === 503 && fits(FAILURE, reply) && /^(overloaded|unavailable)$/.test(reply.code);
}

export const wasUnsupported = (reply) =>
  fits(FAILURE, reply) && reply.error === UNSUPPORTED && !reply.ran;

export function errorOf(status, reply) {
  if (!fits(FAILURE, reply)) return new AgoraError('bad_reply', `Unexpected HTTP ${status} reply.`);
  return new AgoraError(reply.code ?? 'failure', reply.error, reply.details);
}
