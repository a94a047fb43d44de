title: The runs extension

requirements:
  RUN-1: {end: receiver, level: MUST}
  RUN-2: {end: receiver, level: MUST}
  RUN-3: {end: receiver, level: MUST}
  RUN-4: {end: receiver, level: MUST}
  RUN-5: {end: receiver, level: MUST}
  RUN-6: {end: receiver, level: MUST}
  RUN-7: {end: receiver, level: MUST}
  RUN-8: {end: receiver, level: MUST}
  RUN-9: {end: receiver, level: MUST}
  RUN-10: {end: receiver, level: MUST}
  RUN-11: {end: receiver, level: MUST}
  RUN-12:
    end: receiver
    level: SHOULD
    unobservable: Only 15 seconds of silence would show it, and the kit holds no stream that long.
  RUN-13: {end: sender, level: SHOULD, unobservable: The sender's command starts no run.}
  RUN-14: {end: receiver, level: MUST}
  RUN-15: {end: receiver, level: MUST}
  RUN-16: {end: receiver, level: MUST}
  RUN-17: {end: receiver, level: MUST}
  RUN-18: {end: receiver, level: MUST}
  ASK-1: {end: receiver, level: MUST}
  ASK-2: {end: receiver, level: MUST}
  ASK-3: {end: receiver, level: MUST}
  ASK-4: {end: receiver, level: MUST}
  ASK-5: {end: receiver, level: MUST}
  RUN-19: {end: receiver, level: MUST}
  RUN-20: {end: receiver, level: MUST}
  RUN-21: {end: sender, level: MAY, unobservable: A sender conforms whether it repeats or not.}
  RUN-22: {end: receiver, level: SHOULD}
  RUN-23: {end: receiver, level: MUST}
  RUN-24: {end: receiver, level: MUST}
  RUN-25: {end: receiver, level: SHOULD}
  RUN-26: {end: receiver, level: MUST}
  RUN-27: &agents
    end: receiver
    level: SHOULD
    unobservable: An agent needs a model, so the task set has none.
  RUN-28: *agents
  RUN-29: *agents

schemas:
  run:
    type: object
    required: [id, status, sequence]
    properties:
      id: {type: string, pattern: "^[A-Za-z0-9_-]{1,64}$"}
      status:
        enum: [queued, running, waiting, completed, failed, cancelled, timed_out, incomplete]
      sequence: {type: integer, minimum: 0}
      requests: {type: array, items: {$ref: "#/$defs/question"}}
      divergence:
        type: [object, "null"]
        required: [id, step, message]
        properties: {id: {type: string}, step: {type: string}, message: {type: string}}
      output: {}
      unset: {$ref: unset.json}
      error: {$ref: "#/$defs/error"}
      task: {type: [string, "null"]}
      created: {type: [number, "null"]}
      deadline: {type: [number, "null"]}
      ended: {type: [number, "null"]}
      parent: {type: [string, "null"]}
      recipient: {anyOf: [{$ref: address.json}, {type: "null"}]}
      sessionId: {type: [string, "null"]}
      usage: {type: object}
    if: {properties: {status: {enum: [failed, cancelled, timed_out, incomplete]}}}
    then: {required: [error]}
    $defs:
      question:
        type: object
        required: [id, prompt, options]
        properties:
          id: {type: string}
          prompt: {type: string}
          options: {type: array, items: {type: string}}
          approvers: {type: array, minItems: 1, items: {type: string}}
          expires: {type: number}
      error:
        type: object
        required: [code, message]
        properties:
          code: {type: string}
          message: {type: string}
          details: {}
          retryable: {type: boolean}
          httpStatus: {type: integer, minimum: 100, maximum: 599}
  run-list:
    type: object
    required: [runs]
    properties:
      runs: {type: array, items: {$ref: run.json}}
  question-list:
    type: object
    required: [questions]
    properties:
      questions:
        type: array
        items:
          $ref: "run.json#/$defs/question"
          required: [run]
          properties: {run: {$ref: "run.json#/properties/id"}}
  event:
    type: object
    required: [sequence, kind, time, data]
    properties:
      sequence: {type: integer, minimum: 1}
      kind: {type: string}
      time: {type: number}
      data: {type: object}
  terms:
    type: object
    properties:
      timeout: {type: [number, "null"], exclusiveMinimum: 0}
      wait: {type: [number, "null"], minimum: 0}
      parent: {type: [string, "null"], pattern: "^[A-Za-z0-9_-]{1,64}$"}
      depth: {type: [integer, "null"], minimum: 0}
      ancestors: {type: [array, "null"], maxItems: 64, items: {$ref: "run.json#/properties/id"}}
      sessionId: {type: [string, "null"], minLength: 1, maxLength: 256}
      budget: {type: [object, "null"], additionalProperties: {type: number, minimum: 0}}
  start:
    type: object
    required: [protocolHash, body]
    properties:
      protocolHash: {type: string}
      body: {}
    allOf: [{$ref: terms.json}]
  control:
    type: object
    required: [id, kind]
    properties:
      id: &name {type: string, minLength: 1, maxLength: 256}
      kind: {enum: [cancel, steer, answer, accept]}
      text: {type: string}
      request: {type: string}
      option: {type: string}
    oneOf:
      - {properties: {kind: {const: cancel}}}
      - {properties: {kind: {const: steer}}, required: [text]}
      - {properties: {kind: {const: answer}}, required: [request, option]}
      - {properties: {kind: {const: accept}}, required: [request]}
  address:
    type: object
    required: [type, key]
    properties: {type: *name, key: *name}
  message:
    type: object
    required: [recipient, type, body]
    properties: {recipient: {$ref: address.json}, type: *name, body: {}}
    allOf: [{$ref: terms.json}]
  publication:
    type: object
    required: [topic, type, body]
    properties: {topic: {$ref: address.json}, type: *name, body: {}}
    allOf: [{$ref: terms.json}]
  receipts:
    type: object
    required: [receipts]
    properties:
      receipts:
        type: array
        items:
          type: object
          required: [recipient]
          anyOf: [{required: [run]}, {required: [error]}]
          properties:
            recipient: {$ref: address.json}
            run: {$ref: "run.json#/properties/id"}
            error: {$ref: "run.json#/$defs/error"}
  has-runs: {type: array, contains: {const: runs}}
  # These two hold for any reply that is no run, so that polling stops at a fault.
  settled: {not: {$ref: with-run, properties: {json: {properties: {body: {$ref: active}}}}}}
  over: {not: {$ref: with-run, properties: {json: {properties: {body: {$ref: unfinished}}}}}}
  with-run:
    required: [json]
    properties:
      json: {type: object, required: [body], properties: {body: {type: object, required: [status]}}}
  active: {properties: {status: {enum: [queued, running]}}}
  unfinished: {properties: {status: {enum: [queued, running, waiting]}}}
  final-event:
    required: [json]
    properties:
      json: {properties: {kind: {enum: [completed, failed, cancelled, timed_out, incomplete]}}}

features:
  - name: runs
    steps:
      - send: {method: GET, path: "/runs?limit=1"}
        provided: {/status: {not: {const: 404}}}
        otherwise: {verdict: absent, why: The receiver lacks the runs extension.}
  - name: ask
    needs: [runs, discovery]
    steps:
      - provided: {/tasks/conformance.ask: {}}
        otherwise: &no-set
          {verdict: absent, why: The receiver does not serve all of the conformance task set.}
        capture: {ask: /tasks/conformance.ask/key}
  - name: patience
    needs: [runs, discovery]
    steps:
      - provided: {/tasks/conformance.patience: {}}
        otherwise: *no-set
        capture: {patience: /tasks/conformance.patience/key}
  - name: review
    needs: [runs, discovery]
    steps:
      - provided: {/tasks/conformance.review: {}, /tasks/conformance.whoami: {}}
        otherwise: {verdict: absent, why: The receiver lacks approvers and timeouts.}
        capture: {review: /tasks/conformance.review/key, whoami: /tasks/conformance.whoami/key}
  # Addresses cannot be discovered, so only a receiver that lists `ask` is sent a message.
  - name: tally
    needs: [ask]
    steps:
      - send: &add-one
          path: /messages
          value:
            recipient: &tally {type: conformance.tally, key: "${unique}"}
            type: Add
            body: &one {amount: 1, ask: false}
        provided: {/status: {not: {const: 404}}}
        otherwise: &no-tally {verdict: absent, why: The receiver has no address conformance.tally.}
        capture: {run: /json/body/id}
      - &ended
        send: &await {method: GET, path: "/runs/${run}?wait=1"}
        until: &over {"": {$ref: over}}
        capture: {sequence: /json/body/sequence}
      - send: &read {method: GET, path: "/runs/${run}"}
        provided:
          /json/body: {properties: {error: {properties: {code: {not: {const: unknown_recipient}}}}}}
        otherwise: *no-tally

# Each run that asks has a timeout, so that a case which breaks off leaves nothing waiting for long.
receiver:
  - name: A task that can be run says so
    needs: [runs, add]
    steps:
      - expect:
          RUN-1: {/tasks/conformance.add/metadata/extensions: {$ref: has-runs}}

  - name: A receiver that says it has runs has their routes
    needs: [discovery]
    steps:
      - provided:
          /typed:
            contains:
              properties:
                metadata: {required: [extensions], properties: {extensions: {$ref: has-runs}}}
        otherwise: {verdict: absent, why: The receiver lacks the runs extension.}
      - send: &start-nothing
          {path: /runs, value: {protocolHash: "${documents/unknown/hash}", body: {}}}
        expect:
          RUN-2: {/status: {not: {const: 404}}}
      - send: {method: GET, path: "/runs?limit=1"}
        expect:
          RUN-6: {/status: 200}

  - name: A run is started, ends with its output, and stays so
    needs: [runs, add]
    steps:
      - send: &add {path: /runs, value: &sum {protocolHash: "${add}", body: {a: 1, b: 2}}}
        expect:
          RUN-2: &a-run {/status: 200, /json/status: success, /json/body: {$ref: run}}
        capture: {run: /json/body/id}
      - send: *await
        until: *over
        expect:
          RUN-4:
            <<: *a-run
            /json/body/id: ${run}
            /json/body/status: completed
            /json/body/output: 3
        capture: {whole: /json/body}
      - send: *read
        expect:
          RUN-4: &unchanged {/json/body: "${whole}"}
      - send: *add
        expect:
          RUN-2: {/json/body/id: {not: {const: "${run}"}}}

  - name: An unknown hash starts nothing
    needs: [runs]
    steps:
      - send: *start-nothing
        expect:
          RUN-3: &unsupported {/status: 200, /json/status: failure, /json/error: Unsupported protocol}

  - name: A prose document starts nothing
    needs: [runs, counter]
    steps:
      - send: {path: /runs, value: {protocolHash: "${counter}", body: {}}}
        expect:
          RUN-3: *unsupported

  - name: Bad arguments start nothing
    needs: [runs, add]
    each: [{label: one missing, body: {a: 1}}, {label: text, body: {a: "1", b: 2}}]
    steps:
      - send: {path: /runs, value: {protocolHash: "${add}", body: "${item/body}"}}
        expect:
          RUN-3: {/status: 400, /json/code: invalid_input}

  - name: A task's failure is a failed run
    needs: [runs, fail, crash, broken]
    each:
      - {label: on purpose, hash: "${fail}", body: {code: no_funds, message: No.}, code: no_funds}
      - {label: a crash, hash: "${crash}", body: {secret: hunter2-hunter2}, code: task_failed}
      - {label: a bad result, hash: "${broken}", body: {}, code: invalid_output}
    steps:
      - &started
        send: {path: /runs, value: {protocolHash: "${item/hash}", body: "${item/body}"}}
        provided: {/json/body: {$ref: run}}
        otherwise: {verdict: skipped, why: The receiver started no run.}
        capture: {run: /json/body/id}
      - <<: *ended
        expect:
          RUN-5:
            /json/body/status: failed
            /json/body/error: {$ref: "run#/$defs/error"}
            /json/body/error/code: ${item/code}
            /text: &masked {not: {pattern: hunter2-hunter2}}
      - send: &events {method: GET, path: "/runs/${run}/events"}
        expect:
          RUN-5: {/text: *masked}
          RUN-10: {/events/-1/json/kind: failed}

  # Others may be starting runs as the same caller, so no list is compared whole.
  - name: Runs are listed
    needs: [ask, add]
    steps:
      - {<<: *started, send: *add}
      - {<<: *ended, capture: {first: /json/body/id}}
      - &asking
        <<: *started
        send:
          path: /runs
          value: {protocolHash: "${ask}", body: {question: "Go?"}, timeout: 120}
      - &waiting
        send: *read
        until: &settled {"": {$ref: settled}}
        provided: {/json/body/requests/0/id: {type: string}}
        otherwise: {verdict: skipped, why: The run put no question.}
        capture: {question: /json/body/requests/0/id}
      - send: {method: GET, path: /runs}
        expect:
          RUN-6:
            /json/body: {$ref: run-list}
            /text: {pattern: '"${run}"[\s\S]*"${first}"'}
      - send: {method: GET, path: "/runs?limit=1"}
        expect:
          RUN-6: {/json/body/runs: {minItems: 1, maxItems: 1}}
      - send: {method: GET, path: "/runs?status=waiting"}
        expect:
          RUN-6:
            /json/body/runs:
              contains: &this-run {properties: {id: {const: "${run}"}}}
              items: {properties: {status: {const: waiting}}}
      - send: {method: GET, path: "/runs?before=${run}"}
        expect:
          RUN-6:
            /json/body/runs:
              contains: {properties: {id: {const: "${first}"}}}
              items: {not: *this-run}
      - send: &answer
          path: /runs/${run}/controls
          value: {id: answer, kind: answer, request: "${question}", option: "no"}

  - name: An id that was never given is not found
    needs: [runs]
    steps:
      - send: {method: GET, path: "/runs/${unique}"}
        expect: &unknown
          RUN-7: {/status: 404}
      - {send: {method: GET, path: "/runs/${unique}/events"}, expect: *unknown}
      - {send: {path: "/runs/${unique}/controls", value: {id: c, kind: cancel}}, expect: *unknown}

  - name: Another caller cannot see a run or its key
    needs: [runs, two callers, add]
    steps:
      - &keyed
        <<: *started
        send: &add-once {<<: *add, headers: &key {Idempotency-Key: "${unique}"}}
      - {send: {<<: *read, token: other}, expect: *unknown}
      - {send: {<<: *events, token: other}, expect: *unknown}
      - send: {path: "/runs/${run}/controls", value: {id: c, kind: cancel}, token: other}
        expect: *unknown
      - send: {method: GET, path: /runs, token: other}
        expect:
          RUN-7: {/json/body/runs: {items: {not: *this-run}}}
      - send: {<<: *add-once, token: other}
        expect:
          RUN-7: {/json/body/id: {not: {const: "${run}"}}}

  - name: A run ends at its deadline
    needs: [ask]
    steps:
      - <<: *started
        send: {path: /runs, value: {protocolHash: "${ask}", body: {question: "Go?"}, timeout: 0.05}}
      - <<: *ended
        expect:
          RUN-8: {/json/body/status: timed_out, /json/body: {$ref: run}}

  - name: A run's events can be read while it waits, and again when it has ended
    needs: [ask]
    steps:
      - *asking
      - <<: *waiting
        capture: {question: /json/body/requests/0/id, sequence: /json/body/sequence}
      - send: &so-far {<<: *events, events: "${sequence}"}
        expect: &numbered
          RUN-9:
            /status: 200
            /headers/content-type: {pattern: '(?i)^text/event-stream\s*(;|$)'}
            /events:
              items: {required: [id, json], properties: {json: {$ref: event}}}
              contains:
                properties:
                  json: {properties: {kind: {const: note}, data: {const: {text: "Go?"}}}}
            /events/0/json/sequence: 1
            /misnumbered: []
            /events/-1/json/sequence: ${sequence}
      - send: *answer
      - *ended
      - {send: *so-far, expect: *numbered}
      - send: *events
        expect:
          RUN-10:
            /status: 200
            /events/-1/json/kind: completed
            /events: {contains: {$ref: final-event}, maxContains: 1}
      - send: {<<: *events, headers: {Last-Event-ID: "1"}}
        expect: &from-the-second
          RUN-11: {/events/0/id: "2"}
      - {send: {method: GET, path: "/runs/${run}/events?after=1"}, expect: *from-the-second}
      - send: {method: GET, path: "/runs/${run}/events?after=2", headers: {Last-Event-ID: "1"}}
        expect: *from-the-second
      - send: {<<: *events, headers: {Last-Event-ID: "${sequence}"}}
        expect:
          RUN-11: {/status: 204}

  - name: A question stays open until it has a valid answer
    needs: [ask]
    steps:
      - *asking
      - send: *read
        until: *settled
        expect:
          RUN-14:
            /json/body/status: waiting
            /json/body/requests: {maxItems: 1, items: {$ref: "run#/$defs/question"}}
            /json/body/requests/0/prompt: Go?
            /json/body/requests/0/options: ["yes", "no"]
        capture: {question: /json/body/requests/0/id}
      - send: {method: GET, path: "/runs/${run}?wait=0.01"}
        expect:
          RUN-4: {/status: 200, /json/body/status: waiting}
      - send:
          path: /runs/${run}/controls
          value: {id: a, kind: answer, request: "${unique}", option: "yes"}
        expect:
          RUN-15: {/status: 409}
      - send:
          path: /runs/${run}/controls
          value: {id: b, kind: answer, request: "${question}", option: perhaps}
        expect:
          RUN-15: {/status: 400}
      - send: *read
        expect:
          RUN-15: {/json/body/status: waiting, /json/body/requests/0/id: "${question}"}
      - send: *answer
        expect:
          RUN-14: *a-run
      - <<: *ended
        expect:
          RUN-14:
            /json/body/output/answer: "no"
            /json/body: {properties: {requests: {maxItems: 0}}}
      - send: *events
        expect:
          RUN-14:
            /events:
              contains:
                required: [json]
                properties:
                  json:
                    properties:
                      kind: {const: approval_requested}
                      data: {$ref: "run#/$defs/question", properties: {id: {const: "${question}"}}}
      - send:
          path: /runs/${run}/controls
          value: {id: c, kind: answer, request: "${question}", option: "yes"}
        expect:
          RUN-15: {/status: 409}

  - name: Steering reaches the task, once for each id
    needs: [ask]
    steps:
      - *asking
      - *waiting
      - send: &steer
          {path: "/runs/${run}/controls", value: {id: steer, kind: steer, text: "Grüße\n世界"}}
        expect:
          RUN-16: *a-run
      - send: *steer
        expect: &repeated
          RUN-17: *a-run
      - send: *answer
      - <<: *ended
        expect:
          RUN-16: {/json/body/output/steering/0: "Grüße\n世界"}
          RUN-17: {/json/body/output/steering: {maxItems: 1}}
      - {send: *answer, expect: *repeated}
      - {send: *steer, expect: *repeated}
      - send: {path: "/runs/${run}/controls", value: {id: late, kind: steer, text: x}}
        expect:
          RUN-16: {/status: 409}

  - name: Only an approver answers, and sees no more than the question
    needs: [review, two callers]
    steps:
      - send: {value: {protocolHash: "${whoami}", body: {}}, token: other}
        capture: {approver: /json/body/result}
      - <<: *started
        send:
          path: /runs
          value: {protocolHash: "${review}", body: {approvers: ["${approver}"], seconds: 60}}
      - *waiting
      - send: &inbox {method: GET, path: "/questions?limit=1000", token: other}
        expect:
          ASK-1:
            /json/body: {$ref: question-list}
            /json/body/questions:
              contains: &this-question
                required: [run, id]
                properties: {run: {const: "${run}"}, id: {const: "${question}"}}
      - send: {<<: *inbox, token: own}
        expect:
          ASK-1: {/json/body/questions: {items: {not: *this-question}}}
      - send: &approve
          path: /runs/${run}/controls
          value: {id: approve, kind: answer, request: "${question}", option: "yes"}
        expect:
          ASK-2: {/status: 403}
      - send: {<<: *read, token: other}
        expect:
          ASK-3: {/status: 404}
      - send: {<<: *approve, token: other}
        expect:
          ASK-2: {/status: 200}
          ASK-3: {/json/body: {required: [id], maxProperties: 1}}
      - <<: *ended
        expect:
          ASK-2: {/json/body/output: "yes"}
      - send: *events
        expect:
          ASK-4:
            /events:
              contains:
                required: [json]
                properties:
                  json:
                    properties:
                      kind: {const: approval_resolved}
                      data:
                        required: [id, option, by]
                        properties: {option: {const: "yes"}, by: {const: "${approver}"}}
      - send: *inbox
        expect:
          ASK-1: {/json/body/questions: {items: {not: *this-question}}}

  - name: A question times out
    needs: [review]
    steps:
      - <<: *started
        send: {path: /runs, value: {protocolHash: "${review}", body: {approvers: [], seconds: 0.05}}}
      - <<: *ended
        expect:
          ASK-5: {/json/body/output: "no"}
      - send: *events
        expect:
          ASK-5:
            /events:
              contains:
                required: [json]
                properties:
                  json:
                    properties:
                      kind: {const: approval_resolved}
                      data: {required: [timedOut], properties: {timedOut: {const: true}}}

  - name: A waiting run is cancelled
    needs: [ask]
    steps:
      - *asking
      - *waiting
      - &cancelling
        send: {path: "/runs/${run}/controls", value: {id: cancel, kind: cancel}}
        expect:
          RUN-18: *a-run
      - &cancelled
        <<: *ended
        expect:
          RUN-18: {/json/body/status: cancelled, /json/body: {$ref: run}}

  - name: A cancel after the end changes nothing
    needs: [runs, add]
    steps:
      - {<<: *started, send: *add}
      - {<<: *ended, capture: {whole: /json/body}}
      - *cancelling
      - send: *read
        expect:
          RUN-18: *unchanged

  - name: A key starts one run
    needs: [runs, add, echo]
    steps:
      - *keyed
      - send: *add-once
        expect: &same-run
          RUN-19: {/status: 200, /json/body/id: "${run}"}
      - send: {path: /runs, headers: *key, value: {protocolHash: "${add}", body: {a: 1, b: 3}}}
        expect: &clash
          RUN-20: {/status: 409}
      - send: {path: /runs, headers: *key, value: {protocolHash: "${echo}", body: {value: 1}}}
        expect: *clash

  # A second execution would see the longer timeout, and so give another result.
  - name: A key makes one plain call
    needs: [patience, add]
    steps:
      - send:
          headers: {<<: *key, Agora-Timeout: "100"}
          value: &how-long {protocolHash: "${patience}", protocolSources: [], body: {}}
        capture: {reply: /json/body}
      - send: {headers: {<<: *key, Agora-Timeout: "1000"}, value: *how-long}
        expect:
          RUN-19: {/json/body: "${reply}"}
      - {send: {headers: *key, value: *sum}, expect: *clash}

  - name: A plain call's task is told how long its sender waits
    needs: [patience]
    steps:
      - send: {headers: {Agora-Timeout: "1000"}, value: *how-long}
        expect:
          RUN-22: {/json/body/result: {type: number, minimum: 900, maximum: 1001}}

  - name: A recipient has its own state, and takes its messages in turn
    needs: [tally]
    steps:
      - send: &hold
          path: /messages
          value: {recipient: *tally, type: Add, body: {amount: 100, ask: true}, timeout: 120}
        expect:
          RUN-23: *a-run
        capture: {run: /json/body/id}
      - *waiting
      - send: {path: /messages, value: {recipient: *tally, type: Add, body: {amount: 10, ask: false}}}
        capture: {second: /json/body/id}
      - {send: *add-one, capture: {third: /json/body/id}}
      - send: *answer
      - send: {method: GET, path: "/runs/${second}?wait=1"}
        until: *over
        expect:
          RUN-23: {/json/body/output: 110}
      - send: {method: GET, path: "/runs/${third}?wait=1"}
        until: *over
        expect:
          RUN-23: {/json/body/output: 111}
      - send:
          path: /messages
          value: {recipient: {type: conformance.tally, key: "${unique}-2"}, type: Add, body: *one}
        capture: {run: /json/body/id}
      - <<: *ended
        expect:
          RUN-23: {/json/body/output: 1}

  - name: A busy recipient refuses its own descendant, and its queue can be cancelled
    needs: [tally]
    steps:
      - {<<: *started, send: *hold}
      - {<<: *waiting, capture: {holder: /json/body/id}}
      - {<<: *started, send: *add-one}
      - *cancelling
      - *cancelled
      - <<: *started
        send:
          path: /messages
          value: {recipient: *tally, type: Add, body: *one, ancestors: ["${holder}"], wait: 1}
      # Freed first, so that a receiver that only queued the message is not waited for in vain.
      - send: {path: "/runs/${holder}/controls", value: {id: cancel, kind: cancel}}
      - <<: *ended
        expect:
          RUN-25: {/json/body/status: failed, /json/body/error/code: deadlock}

  - name: A message that nothing can take fails
    needs: [tally]
    each:
      - {label: no recipient, to: conformance.nobody, type: Add, code: unknown_recipient}
      - {label: no handler, to: conformance.tally, type: Unheard, code: unhandled_message}
    steps:
      - send:
          path: /messages
          value: {recipient: {type: "${item/to}", key: "${unique}"}, type: "${item/type}", body: *one}
        expect:
          RUN-24: {<<: *a-run, /json/body/status: failed, /json/body/error/code: "${item/code}"}

  - name: A key sends one message
    needs: [tally]
    steps:
      - {<<: *started, send: &send-once {<<: *add-one, headers: *key}}
      - {send: *send-once, expect: *same-run}
      - {send: {<<: *hold, headers: *key}, expect: *clash}
      - {<<: *started, send: *add-one}
      - <<: *ended
        expect:
          RUN-19: {/json/body/output: 2}

  - name: A publication reaches its subscriber, once for each key
    needs: [tally]
    steps:
      - send: &publish
          path: /topics
          headers: *key
          value: {topic: &news {type: conformance.news, key: "${unique}"}, type: Add, body: *one}
        expect:
          RUN-26:
            /json/body: {$ref: receipts}
            /json/body/receipts: {maxItems: 1}
            /json/body/receipts/0/recipient/type: conformance.tally
            /json/body/receipts/0/recipient/key: ${unique}
            /json/body/receipts/0/run: {}
        capture: {run: /json/body/receipts/0/run}
      - <<: *ended
        expect:
          RUN-26: {/json/body/output: 1}
      - send: *publish
        expect:
          RUN-19: {/json/body/receipts/0/run: "${run}"}
      - send: {<<: *publish, value: {topic: *news, type: Add, body: {amount: 2, ask: false}}}
        expect: *clash

  - name: The routes of runs need the token
    needs: [authentication, runs]
    steps:
      - send: {<<: *start-nothing, token: none}
        expect: &refused
          AUTH-2: {/status: 401}
      - {send: {method: GET, path: /runs, token: wrong}, expect: *refused}
      - {send: {method: GET, path: "/runs/${unique}", token: none}, expect: *refused}
      - {send: {method: GET, path: "/runs/${unique}/events", token: none}, expect: *refused}
      - send: {path: "/runs/${unique}/controls", value: {id: c, kind: cancel}, token: none}
        expect: *refused

  - name: Messages and topics need the token
    needs: [authentication, tally]
    steps:
      - {send: {<<: *add-one, token: none}, expect: *refused}
      - {send: {<<: *publish, token: wrong}, expect: *refused}

  - name: A malformed start or control is refused
    addition: true
    needs: [runs, add]
    steps:
      - send: {path: /runs, value: {protocolHash: "${add}"}}
        expect: &malformed
          EX-6: {/status: 400}
      - {send: {path: /runs, value: {<<: *sum, timeout: soon}}, expect: *malformed}
      - {<<: *started, send: *add}
      - {send: {path: "/runs/${run}/controls", value: {id: 1, kind: cancel}}, expect: *malformed}

  - name: A bad id, query or header of a run gives no 5xx
    needs: [runs, add]
    steps:
      - {<<: *started, send: *add}
      - *ended
      - send: {method: GET, path: "/runs/%ff%00%"}
        expect: &no-5xx
          ERR-4: {/status: {maximum: 499}}
      - {send: {method: GET, path: "/runs?limit=1e999&before=%00"}, expect: *no-5xx}
      - {send: {method: GET, path: "/runs/${run}?wait=nan"}, expect: *no-5xx}
      - {send: {<<: *events, headers: {Last-Event-ID: "-1"}}, expect: *no-5xx}
