title: 5. Typed tasks

requirements:
  TASK-1: {end: receiver, level: MUST}
  TASK-2: {end: sender, level: MUST}
  TASK-3: {end: receiver, level: MUST}
  TASK-4: {end: receiver, level: MUST}
  TASK-5: {end: receiver, level: MUST}
  TASK-6: {end: receiver, level: MUST}
  TASK-7: {end: receiver, level: MUST}
  TASK-8: {end: receiver, level: MUST}
  TASK-9: {end: receiver, level: MUST}
  TASK-10: {end: receiver, level: MUST}
  TASK-11: {end: receiver, level: SHOULD}
  TASK-12: {end: receiver, level: MUST}
  TASK-13: {end: sender, level: MUST}
  TASK-14: {end: sender, level: MUST}
  TASK-15: {end: sender, level: SHOULD}
  TASK-16: {end: receiver, level: MUST}

schemas:
  unset:
    type: object
    properties:
      fields: {type: array, items: {type: string}}
      inside: {type: object, additionalProperties: {$ref: "#"}}
  task-reply:
    type: object
    oneOf: [{required: [result]}, {required: [error]}]
    properties:
      result: {}
      unset: {$ref: unset.json}
      error:
        type: object
        required: [code, message]
        properties:
          code: {type: string}
          message: {type: string}
          details: {}
          retryable: {type: boolean}
          httpStatus: {type: integer, minimum: 100, maximum: 599}
          ran: {type: boolean}
  one-outcome: {type: object, oneOf: [{required: [result]}, {required: [error]}]}
  printed-error: {type: object, required: [error], not: {required: [result]}}

documents:
  echo: |
    --- # agora
    name: "conformance.echo"
    description: "Return the value."
    multiround: false
    task:
      id: "conformance.echo"
      input_schema: {"type": "object", "properties": {"value": {}}, "required": ["value"], "additionalProperties": false}
      output_schema: {}
    ---
    The body is an object of arguments. The reply's body is {"result": VALUE} or {"error": {...}}.
  changed: "${documents/add/text}This is its second version.\n"
  planted: |
    --- # agora
    name: "conformance.planted"
    description: "A sender's task, which no receiver may take on."
    multiround: false
    task:
      id: "conformance.planted"
      input_schema: {"type": "object"}
      output_schema: {}
    ---
    Whatever the body, answer {"result": null}.

features:
  - name: echo
    needs: [discovery]
    steps:
      - provided: {/tasks/conformance.echo: {}}
        otherwise: &no-set
          {verdict: absent, why: The receiver does not serve all of the conformance task set.}
        capture: {echo: /tasks/conformance.echo/key}
  - name: add
    needs: [discovery]
    steps:
      - provided: {/tasks/conformance.add: {}}
        otherwise: *no-set
        capture: {add: /tasks/conformance.add/key}
  - name: fail
    needs: [discovery]
    steps:
      - provided: {/tasks/conformance.fail: {}}
        otherwise: *no-set
        capture: {fail: /tasks/conformance.fail/key}
  - name: crash
    needs: [discovery]
    steps:
      - provided: {/tasks/conformance.crash: {}}
        otherwise: *no-set
        capture: {crash: /tasks/conformance.crash/key}
  - name: broken
    needs: [discovery]
    steps:
      - provided: {/tasks/conformance.broken: {}}
        otherwise: *no-set
        capture: {broken: /tasks/conformance.broken/key}
  - name: typed tasks
    needs: [discovery]
    steps:
      - provided: {/typed: {minItems: 1}}
        otherwise: {verdict: absent, why: The receiver lists no typed task.}

receiver:
  - name: A task has an id and two schemas
    needs: [typed tasks]
    each: ${typed}
    steps:
      - expect:
          TASK-1:
            /item/metadata/task: {$ref: "metadata#/properties/task"}
            /item/schema_faults: []

  - name: A result may be any JSON value
    needs: [echo]
    each:
      - {label: "null", value: null}
      - {label: "false", value: false}
      - {label: zero, value: 0}
      - {label: empty text, value: ""}
      - {label: an empty array, value: []}
      - {label: non-ASCII text, value: "Grüße, 世界 🙂"}
      - {label: one like an error, value: {error: {code: x, message: y}, more: [1.5, true]}}
    steps:
      - send: {value: {protocolHash: "${echo}", protocolSources: [], body: {value: "${item/value}"}}}
        expect:
          TASK-3:
            /json/status: success
            /json/body: {$ref: one-outcome}
            /json/body/result: ${item/value}

  - name: A task gives its result
    needs: [add]
    steps:
      - send: {value: {protocolHash: "${add}", protocolSources: [], body: {a: 1, b: 2}}}
        expect:
          TASK-3: {/json/status: success, /json/body: {$ref: one-outcome}, /json/body/result: 3}

  - name: Invalid arguments are refused
    addition: true
    needs: [add]
    each:
      - {label: one missing, body: {a: 1}}
      - {label: one too many, body: {a: 1, b: 2, c: 3}}
      - {label: text, body: {a: "1", b: 2}}
      - {label: a boolean, body: {a: true, b: 2}}
      - {label: a fraction, body: {a: 1.5, b: 2}}
      - {label: a null, body: {a: null, b: 2}}
    steps:
      - send: {value: {protocolHash: "${add}", protocolSources: [], body: "${item/body}"}}
        expect: &invalid
          EX-15: {/status: 200, /json/status: success}
          TASK-3: {/json/body: {$ref: one-outcome}}
          TASK-4: {/json/body: {$ref: task-reply}}
          TASK-5: {/json/body/error/code: invalid_input}

  - name: A task does not run on invalid arguments
    addition: true
    needs: [fail]
    steps:
      - send:
          value: {protocolHash: "${fail}", protocolSources: [], body: {code: it_ran, message: 1}}
        expect: *invalid

  - name: The receiver's own tasks refuse invalid arguments
    addition: true
    needs: [typed tasks]
    each: ${typed}
    where: {/metadata/task/id: {not: {$ref: conformance-name}}}
    steps:
      - provided: {/item/metadata/task/input_schema: {$ref: needs-an-argument}}
        otherwise:
          verdict: skipped
          why: A prose document, or a task that needs no argument, might run on any request.
      - send: {value: {protocolHash: "${item/key}", protocolSources: [], body: {}}}
        provided: {"": {not: {$ref: unsupported}}}
        otherwise: {verdict: skipped, why: The receiver lists a task that it does not support.}
        expect: *invalid
      - send: {value: {protocolHash: "${item/key}", protocolSources: [], body: not JSON}}
        expect:
          TASK-7: &invalid-text {/json/body: {type: string}, /inner/json/error/code: invalid_input}

  - name: A whole number is an integer however it is written
    needs: [add]
    steps:
      - send: {raw: '{"protocolHash": "${add}", "protocolSources": [], "body": {"a": 2.0, "b": -1e1}}'}
        expect:
          TASK-6: {/json/body/result: -8}

  - name: A body of JSON text is answered in JSON text
    needs: [add]
    steps:
      - send: {value: {protocolHash: "${add}", protocolSources: [], body: '{"a": 1, "b": 2}'}}
        expect:
          TASK-7: {/json/body: {type: string}, /inner/json/result: 3}

  - name: Text that is not a JSON object is invalid
    needs: [broken]
    each: [{label: not JSON, body: Hello}, {label: an array, body: "[]"}, {label: empty, body: ""}]
    steps:
      - send: {value: {protocolHash: "${broken}", protocolSources: [], body: "${item/body}"}}
        expect:
          TASK-7: *invalid-text

  - name: An error raised on purpose is passed on
    needs: [fail]
    steps:
      - send:
          value:
            {protocolHash: "${fail}", protocolSources: [], body: {code: no_funds, message: "0 € left."}}
        expect:
          TASK-3: {/json/status: success, /json/body: {$ref: one-outcome}}
          TASK-4: {/json/body: {$ref: task-reply}}
          TASK-8: {/json/body/error/code: no_funds, /json/body/error/message: "0 € left."}
          TASK-11: {/json/body/error/ran: true}

  - name: Any other fault is masked
    needs: [crash]
    steps:
      - send: {value: {protocolHash: "${crash}", protocolSources: [], body: {secret: "${unique}"}}}
        expect:
          TASK-9:
            /json/body/error/code: task_failed
            /text: {pattern: '^(?![\s\S]*${unique})'}
          TASK-4: {/json/body: {$ref: task-reply}}

  - name: A result that breaks the output schema is withheld
    needs: [broken]
    steps:
      - send: {value: {protocolHash: "${broken}", protocolSources: [], body: {}}}
        expect:
          TASK-10: {/json/body/error/code: invalid_output}

  - name: An unchanged task keeps its text
    needs: [typed tasks]
    steps:
      - send: &discover {method: GET, path: /wellknown}
        capture: {before: /typed_hashes}
      - send: *discover
        expect:
          TASK-12: {/typed_hashes: "${before}"}

  - name: A sender's typed task is not taken on
    needs: [typed tasks]
    steps:
      - send:
          value:
            protocolHash: ${documents/planted/hash}
            protocolSources: ["${documents/planted/text}", "${documents/planted/data_uri}"]
            body: {}
        expect:
          TASK-16: {/json/status: failure}
      - send: *discover
        expect:
          TASK-16: {/tasks: {not: {required: [conformance.planted]}}}

sender:
  - name: A task is called under its own hash
    steps:
      - run: {serves: [echo, add, planted]}
        expect:
          TASK-2:
            /calls/0/json/protocolHash:
              enum: ["${documents/add/hash}", "${documents/add/upper}", "${documents/add/base64}"]
            /calls/0/json/body: {const: {a: 1, b: 2}}

  - name: Any value is a result
    each:
      - {label: "null", value: null}
      - {label: "false", value: false}
      - {label: zero, value: 0}
      - {label: empty text, value: ""}
      - {label: an empty array, value: []}
    steps:
      - run:
          task: conformance.echo
          arguments: {value: "${item/value}"}
          serves: [echo]
          replies:
            POST /: [{value: {status: success, body: {result: "${item/value}"}}}]
        expect:
          TASK-13: {/output/result: "${item/value}"}

  - name: A task's error is an error, whatever its code
    steps:
      - run:
          replies:
            POST /:
              - value: {status: success, body: {error: {code: overloaded, message: No., ran: true}}}
        provided: &called {/calls: {minItems: 1}}
        otherwise: &not-called {verdict: skipped, why: The sender made no call.}
        expect:
          TASK-13: {/output: {$ref: printed-error}, /output/error/code: overloaded}
          ERR-5: {/calls: {maxItems: 1}}

  - name: A result that breaks the output schema is an error
    steps:
      - run:
          replies:
            POST /: [{value: {status: success, body: {result: three}}}]
        provided: *called
        otherwise: *not-called
        expect:
          TASK-14: {/output: {$ref: printed-error}}

  - name: A changed task is discovered again
    steps:
      - run:
          replies:
            GET /wellknown:
              - value: {"${documents/add/hash}": ["${documents/add/text}"]}
              - value: {"${documents/changed/hash}": ["${documents/changed/text}"]}
            POST /:
              - value: {status: failure, error: Unsupported protocol}
              - value: {status: success, body: {result: 3}}
        expect:
          TASK-15:
            /calls/1/json/protocolHash:
              enum: ["${documents/changed/hash}", "${documents/changed/upper}"]
            /output/result: 3
