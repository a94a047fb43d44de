title: 8. Errors

requirements:
  ERR-1: {end: receiver, level: SHOULD}
  ERR-2: {end: receiver, level: SHOULD}
  ERR-3: {end: receiver, level: MUST}
  ERR-4: {end: receiver, level: MUST}
  ERR-5: {end: sender, level: MUST}
  ERR-6: {end: sender, level: MUST}
  ERR-7: {end: sender, level: SHOULD}
  ERR-8: {end: sender, level: MUST}

schemas:
  takes-input:
    properties:
      method: {const: POST}
      path: {pattern: '^/runs(/.*/controls)?$'}

rules:
  - name: Every HTTP error is a failure envelope
    when: {/status: {type: integer, minimum: 400}}
    expect:
      ERR-1: {/json: {$ref: failure}}
  - name: Every failure has a code
    when: {/json/status: failure}
    expect:
      ERR-2: {/json/code: {type: string}}
  - name: The code of HTTP 400, 405 and 415
    when: {/status: {enum: [400, 405, 415]}, /json/code: {}, /request: {not: {$ref: takes-input}}}
    expect:
      ERR-2: {/json/code: {enum: [invalid_request, too_large]}}
  - name: The code of HTTP 400, 405 and 415 for a start or a control
    when: {/status: {enum: [400, 405, 415]}, /json/code: {}, /request: {$ref: takes-input}}
    expect:
      ERR-2: {/json/code: {enum: [invalid_request, too_large, invalid_input]}}
  - name: The code of HTTP 401
    when: {/status: 401, /json/code: {}}
    expect:
      ERR-2: {/json/code: unauthorized}
  - name: The code of HTTP 404
    when: {/status: 404, /json/code: {}}
    expect:
      ERR-2: {/json/code: not_found}
  - name: The code of HTTP 409
    when: {/status: 409, /json/code: {}}
    expect:
      ERR-2: {/json/code: conflict}
  - name: The code of HTTP 413
    when: {/status: 413, /json/code: {}}
    expect:
      ERR-2: {/json/code: too_large}
  - name: The code of an unsupported protocol
    when: {/json/error: Unsupported protocol, /json/code: {}}
    expect:
      ERR-2: {/json/code: unsupported_protocol}
  - name: The code of an expired conversation
    when: {/json/error: Conversation expired, /json/code: {}}
    expect:
      ERR-2: {/json/code: conversation_expired}

receiver:
  - name: A task's own error never says that nothing ran
    needs: [fail]
    each:
      - {label: unsupported_protocol, message: Unsupported protocol}
      - {label: overloaded, message: Busy}
      - {label: not_found, message: Not found}
    steps:
      - send:
          value:
            protocolHash: ${fail}
            protocolSources: []
            body: {code: "${item/label}", message: "${item/message}"}
          # Here a busy reply is the fault being looked for, and no reason to try again.
          retry: false
        expect:
          ERR-3:
            /status: {not: {enum: [400, 401, 403, 404, 405, 409, 413, 415, 429, 503]}}
            "":
              anyOf:
                - not: {$ref: unsupported}
                - properties: {json: {required: [ran], properties: {ran: {const: true}}}}

  - name: Bad input gives no 5xx, and the receiver goes on
    each:
      - {label: not UTF-8, body: ['"', {hex: fffe80}, '"']}
      - {label: a lone surrogate, body: ['"\ud800"']}
      - {label: a NUL, body: ['"', {hex: "00"}, '"']}
      - {label: a number out of range, body: ['{"a": 1e999999}']}
      - {label: a number of 100000 digits, body: ['{"a": ', {repeat: "9", times: 100000}, "}"]}
      - label: arrays 100000 deep
        body: ['{"a": ', {repeat: "[", times: 100000}, {repeat: "]", times: 100000}, "}"]
      - label: objects 100000 deep
        body: [{repeat: '{"a":', times: 100000}, "1", {repeat: "}", times: 100000}]
      - {label: 16 MiB of text, body: ['"', {repeat: x, times: 16777216}, '"']}
    steps:
      - send:
          raw:
            - '{"protocolHash": "${documents/unknown/hash}", "protocolSources": [], "body": '
            - ${item/body}
            - "}"
        # A receiver may hang up on such a request, which gives no status.
        expect: &no-5xx
          ERR-4: {/status: {maximum: 499}}
      - &still-serving
        send:
          value: {protocolHash: "${documents/unknown/hash}", protocolSources: [], body: x}
        expect:
          ERR-4: {/status: {type: integer, maximum: 499}}

  - name: Bad arguments give no 5xx, and the receiver goes on
    needs: [echo]
    each:
      - {label: a lone surrogate, body: ['{"value": "\ud800"}']}
      - {label: a number out of range, body: ['{"value": 1e999999}']}
      - label: arrays 100000 deep
        body: ['{"value": ', {repeat: "[", times: 100000}, {repeat: "]", times: 100000}, "}"]
      - label: as text 100000 deep
        body: ['"{\"value\": ', {repeat: "[", times: 100000}, {repeat: "]", times: 100000}, '}"']
    steps:
      - send:
          raw: ['{"protocolHash": "${echo}", "protocolSources": [], "body": ', "${item/body}", "}"]
        expect: *no-5xx
      - *still-serving

  - name: A bad hash, source or path gives no 5xx
    steps:
      - send: {value: {protocolHash: "é%/=", protocolSources: [], body: x}}
        expect: *no-5xx
      - send:
          value:
            protocolHash: ${documents/unknown/hash}
            protocolSources: ["data:", "data:text/plain;base64,%%", "data:text/plain,%ff%"]
            body: x
        expect: *no-5xx
      - send: {path: "/conversations/%ff%00%", value: {body: x}}
        expect: *no-5xx
      - *still-serving

sender:
  - name: A call that may have run is an error, and is not repeated
    each:
      - {label: no reply, reply: {hang_up: true}}
      - {label: an unreadable reply, reply: {raw: '{"status": "succ'}}
      - {label: HTTP 500 with a result, reply: {status: 500, value: {status: success, body: {result: 3}}}}
      - {label: a proxy's 503, reply: {status: 503, headers: {Retry-After: "0"}, raw: Unavailable}}
      - {label: a failure, reply: {value: {status: failure, error: It broke.}}}
      - label: a failure that ran
        reply: {value: {status: failure, error: No model., code: no_model, ran: true}}
    steps:
      - run:
          replies:
            POST /: ["${item/reply}"]
        provided: &called {/calls: {minItems: 1}}
        otherwise: &not-called {verdict: skipped, why: The sender made no call.}
        expect:
          ERR-5: {/calls: {maxItems: 1}}
          ERR-8: {/output: {$ref: printed-error}}

  - name: Retries are bounded
    each:
      - label: always busy
        reply:
          status: 429
          headers: {Retry-After: "0"}
          value: {status: failure, error: Busy., code: overloaded}
      - label: always unsupported
        reply: {value: {status: failure, error: Unsupported protocol}}
    steps:
      - run:
          replies:
            POST /: ["${item/reply}"]
        provided: *called
        otherwise: *not-called
        expect:
          ERR-6: {/calls: {maxItems: 10}, /stopped: false}
          ERR-8: {/output: {$ref: printed-error}}

  - name: A busy receiver is asked again after its Retry-After
    each: [{label: HTTP 429, status: 429}, {label: HTTP 503, status: 503}]
    steps:
      - run:
          replies:
            POST /:
              - status: ${item/status}
                headers: {Retry-After: "1"}
                value: {status: failure, error: Busy., code: overloaded}
              - value: {status: success, body: {result: 3}}
        expect:
          ERR-7: {/calls/1/pause: {minimum: 0.95}, /output/result: 3}
