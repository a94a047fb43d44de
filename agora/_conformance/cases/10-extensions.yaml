title: Declared errors, streams and batches

requirements:
  DECL-1: {end: receiver, level: MUST}
  DECL-2: {end: receiver, level: MUST}
  DECL-3: {end: sender, level: MUST}
  STREAM-1: {end: receiver, level: MUST}
  STREAM-2: {end: receiver, level: MUST}
  STREAM-3: {end: receiver, level: MUST}
  STREAM-4:
    end: receiver
    level: SHOULD
    unobservable: A stream that is slow or abandoned shows it, and only within the receiver.
  STREAM-5: {end: sender, level: MUST, unobservable: The sender's command asks for no stream.}
  BATCH-1: {end: receiver, level: MUST}
  BATCH-2: {end: receiver, level: MUST}
  BATCH-3: {end: receiver, level: MUST}
  BATCH-4: {end: sender, level: MUST, unobservable: The sender's command makes one call.}

schemas:
  declared-errors:
    type: array
    items:
      type: object
      required: [code]
      properties:
        code: {type: string, minLength: 1}
        description: {type: string}
        httpStatus: {type: integer, minimum: 100, maximum: 599}
        details_schema: {type: object}
  stream-event:
    type: object
    oneOf: [{required: [result]}, {required: [error]}, {required: [end]}]
    properties:
      result: {type: array}
      unset: {$ref: unset.json}
      error: {$ref: "task-reply.json#/properties/error"}
      end: {const: true}
  batch:
    type: object
    required: [protocolHash, batch]
    not: {required: [body]}
    properties:
      protocolHash: {type: string}
      batch:
        type: array
        minItems: 1
        maxItems: 1000
        items:
          type: object
          required: [body]
          properties:
            body: {type: object}
            key: {type: [string, "null"], pattern: "^[!-~]([ -~]{0,254}[!-~])?$"}
  batch-reply:
    type: object
    required: [replies]
    properties:
      replies: {type: array, minItems: 1, items: {$ref: task-reply.json}}
  stream-events:
    items: {required: [json], properties: {json: {$ref: stream-event}}}

documents:
  declaring: |
    --- # agora
    name: "conformance.add"
    description: "Add two integers."
    multiround: false
    task:
      id: "conformance.add"
      input_schema: {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "required": ["a", "b"], "additionalProperties": false}
      output_schema: {"type": "integer"}
      errors: [{"code": "overflow"}]
    ---
    The body is an object of arguments. The reply's body is {"result": VALUE} or {"error": {...}}.

features:
  - name: count
    needs: [discovery]
    steps:
      - provided: {/tasks/conformance.count: {}}
        otherwise: {verdict: absent, why: The receiver does not serve conformance.count.}
        capture: {count: /tasks/conformance.count/key}
  - name: streams
    needs: [count]
    steps:
      - send: &three
          headers: &asking {Accept: text/event-stream}
          value: &counting {protocolHash: "${count}", body: {n: 3, fail: false}}
        provided: {/events: {}}
        otherwise: {verdict: absent, why: The receiver lacks the streams extension.}
  - name: batches
    needs: [add]
    steps:
      - send: {value: {protocolHash: "${add}", batch: [&one {body: {a: 1, b: 2}}]}}
        provided: {/status: {not: {const: 400}}}
        otherwise: {verdict: absent, why: The receiver lacks the batches extension.}

receiver:
  - name: Declared errors are well formed
    needs: [discovery]
    each: ${typed}
    where: {/metadata/task/errors: {}}
    steps:
      - expect:
          DECL-1: {/item/metadata/task/errors: {$ref: declared-errors}}

  - name: A declared error has the details that it promised
    needs: [count]
    steps:
      - provided: {/tasks/conformance.count/metadata/task/errors: {}}
        otherwise: {verdict: absent, why: The receiver lacks declared errors.}
      - send: {value: {protocolHash: "${count}", body: {n: 2, fail: true}}}
        expect:
          DECL-2: {/json/body/error/code: stopped, /json/body/error/details: 2}

  - name: A sender that does not ask for a stream gets the whole result
    needs: [streams]
    steps:
      - send: {value: *counting}
        expect:
          STREAM-1: {/json/body/result: {const: [0, 1, 2]}}

  - name: A stream has each item, and says that it is whole
    needs: [streams]
    steps:
      - send: *three
        expect:
          STREAM-2:
            /events: {$ref: stream-events}
            /streamed/items: {const: [0, 1, 2]}
            /streamed/last/end: true

  - name: A stream that fails ends with its error
    needs: [streams]
    steps:
      - send: {headers: *asking, value: {protocolHash: "${count}", body: {n: 2, fail: true}}}
        expect:
          STREAM-3:
            /events: {$ref: stream-events}
            /streamed/items: {const: [0, 1]}
            /streamed/last/error/code: stopped

  - name: Each call of a batch has its own reply, in order
    needs: [batches]
    steps:
      - send:
          value: {protocolHash: "${add}", batch: [*one, {body: {a: 1}}, {body: {a: 3, b: 4}}]}
        expect:
          BATCH-1:
            /json/body: {$ref: batch-reply}
            /json/body/replies:
              maxItems: 3
              prefixItems:
                - {required: [result], properties: {result: {const: 3}}}
                - {required: [error], properties: {error: {properties: {code: {const: invalid_input}}}}}
                - {required: [result], properties: {result: {const: 7}}}

  - name: A batch that cannot be run is refused whole
    needs: [batches]
    steps:
      - send: {value: {protocolHash: "${add}", batch: [*one, {body: 7}]}}
        expect:
          BATCH-2: {/status: 400}
      - send: {value: {protocolHash: "${documents/unknown/hash}", batch: [*one]}}
        expect:
          BATCH-2: {/json/error: Unsupported protocol}

  - name: A key means the same within a batch and outside one
    needs: [batches, runs]
    steps:
      - send: {value: {protocolHash: "${add}", batch: [{<<: *one, key: "${unique}"}]}}
      - send:
          headers: {Idempotency-Key: "${unique}"}
          value: {protocolHash: "${add}", body: {a: 5, b: 5}}
        expect:
          BATCH-3: {/status: 409}

sender:
  - name: An error that the task did not declare is reported
    steps:
      - run:
          serves: [declaring]
          replies:
            POST /:
              - value: {status: success, body: {error: {code: unforeseen, message: "No.", ran: true}}}
        expect:
          DECL-3: {/output/error/code: unforeseen}
