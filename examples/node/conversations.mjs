// A receiver's open conversations (section 3).

import { randomBytes } from 'node:crypto';
import { Failure } from './errors.mjs';

const LIFETIME_SECONDS = 600;
const MAX_CONVERSATIONS = 10_000;

const now = () => Date.now() / 1000;

// One token means one caller. With more, record who opens each and check it here (AUTH-5).
export class Conversations {
  #byId = new Map();

  open(hash) {
    if (this.#byId.size >= MAX_CONVERSATIONS) this.#forgetExpired();
    if (this.#byId.size >= MAX_CONVERSATIONS) {
      throw new Failure(503, 'overloaded', 'Too many conversations');
    }
    const id = randomBytes(16).toString('hex');
    const conversation = { id, hash, state: {}, expires: Math.ceil(now()) + LIFETIME_SECONDS };
    this.#byId.set(id, conversation);
    return conversation;
  }

  find(id) {
    const conversation = this.#byId.get(id);
    if (!conversation) throw new Failure(404, 'not_found', 'Unknown conversation');
    if (conversation.expires <= now()) {
      throw new Failure(200, 'conversation_expired', 'Conversation expired');
    }
    return conversation;
  }

  close(id) {
    this.#byId.delete(id);
  }

  #forgetExpired() {
    for (const { id, expires } of this.#byId.values()) if (expires <= now()) this.close(id);
  }
}
