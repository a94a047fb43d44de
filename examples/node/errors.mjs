/** What a task throws on purpose (TASK-8), and what a call that fails rejects with. */
export class AgoraError extends Error {
  constructor(code, message, details) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

/** A receiver's failure envelope, with its HTTP status and headers (section 8). */
export class Failure extends Error {
  constructor(status, code, message, headers = {}) {
    super(message);
    this.status = status;
    this.headers = headers;
    this.envelope = { status: 'failure', error: message, code };
  }
}
