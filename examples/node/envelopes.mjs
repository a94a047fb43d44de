// The shapes of the messages, as in spec/schemas/.

const string = { type: 'string' };
const boolean = { type: 'boolean' };
const body = { type: ['string', 'object'] };
const object = (required, properties) => ({ type: 'object', required, properties });

export const REQUEST = object(['body'], {
  body,
  protocolHash: { type: ['string', 'null'] },
  protocolSources: { type: ['array', 'null'], items: string },
  multiround: { type: ['boolean', 'null'] },
});

export const SUCCESS = object(['status', 'body'], {
  status: { const: 'success' },
  body,
  conversationId: string,
  conversationExpires: { type: 'number' },
});

export const FAILURE = object(['status', 'error'], {
  status: { const: 'failure' },
  error: string,
  code: string,
  ran: boolean,
  body: false,
});

export const TASK_REPLY = {
  type: 'object',
  oneOf: [{ required: ['result'] }, { required: ['error'] }],
  properties: {
    error: object(['code', 'message'], { code: string, message: string, ran: boolean }),
  },
};

export const TASK = object(['id', 'input_schema', 'output_schema'], {
  id: { type: 'string', minLength: 1 },
  input_schema: { type: 'object' },
  output_schema: { type: 'object' },
});

export const UNSUPPORTED = 'Unsupported protocol';
