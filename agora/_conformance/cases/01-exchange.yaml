title: 1. The exchange

requirements:
  EX-1: {end: sender, level: MUST, standard: "5.1"}
  EX-2: {end: sender, level: MUST}
  EX-3: {end: receiver, level: MUST, standard: "5.2"}
  EX-4: {end: receiver, level: MUST, standard: "6.2"}
  EX-5: {end: receiver, level: MUST, standard: "6.2"}
  EX-6: {end: receiver, level: MUST, standard: "10.1"}
  EX-7: {end: both, level: MUST, standard: "6.1"}
  EX-8: {end: receiver, level: MUST, standard: "8.3"}
  EX-9: {end: receiver, level: MUST, standard: "6.1"}
  EX-10: {end: receiver, level: SHOULD}
  EX-11: {end: receiver, level: MUST, standard: "10.1"}
  EX-12: {end: receiver, level: SHOULD}
  EX-13: {end: receiver, level: SHOULD, standard: "5.1"}
  EX-14: {end: receiver, level: SHOULD}
  EX-15: {end: receiver, level: MUST, standard: "10.3"}
  EX-16:
    {end: both, level: SHOULD, standard: "5.1", unobservable: It depends on where the peers are deployed.}

schemas:
  request:
    type: object
    required: [body]
    properties:
      body: {type: [string, object]}
      protocolHash: {type: [string, "null"]}
      protocolSources: {type: [array, "null"], items: {type: string}}
      multiround: {type: [boolean, "null"]}
  success:
    type: object
    required: [status, body]
    properties:
      status: {const: success}
      body: {type: [string, object]}
      conversationId: {type: string}
      conversationExpires: {type: number}
  failure:
    type: object
    required: [status, error]
    properties:
      status: {const: failure}
      error: {type: string}
      code: {type: string}
      details: {}
      retryable: {type: boolean}
      httpStatus: {type: integer, minimum: 100, maximum: 599}
      ran: {type: boolean}
    not: {required: [body]}
  envelope:
    type: object
    required: [status]
    properties:
      status: {enum: [success, failure]}
  json-media-type: {pattern: '(?i)^application/json\s*(;|$)'}
  message-route:
    properties:
      method: {const: POST}
      path: {pattern: '^(/conversations/.*)?$'}

features:
  - name: talk
    steps:
      - provided: {/talk: true}
        otherwise:
          verdict: skipped
          why: Plain language and negotiation may cost the receiver money; see --talk.

rules:
  # A stream is no envelope. STREAM-1 says when one may be sent.
  - name: Every answer to a message is an envelope
    when: {/status: 200, /request: {$ref: message-route}, "": {not: {required: [events]}}}
    expect:
      EX-3: {/json: {$ref: envelope}}
  # The Standard's section 5.2 lets a success have no body.
  - name: Every success has a body
    addition: true
    when: {/json/status: success, /request: {$ref: message-route}}
    expect:
      EX-4: {/json/body: {}}
  - name: Every body is a string or an object
    when: {/json/status: success, /json/body: {}, /request: {$ref: message-route}}
    expect:
      EX-4: {/json/body: {type: [string, object]}}
  - name: Every failure has an error and no body
    when: {/json/status: failure, /request: {$ref: message-route}}
    expect:
      EX-5: {/json/error: {type: string}, /json: {not: {required: [body]}}}
  - name: Every reply in JSON says so
    when: {/json: {}}
    expect:
      EX-13: {/headers/content-type: {$ref: json-media-type}}

# Wherever it can, a request names a hash that nobody holds. A receiver that wrongly accepts the
# request then still runs nothing.
receiver:
  - name: An unknown hash is refused
    each: [{label: text, body: x}, {label: an object, body: {a: 1}}, {label: empty, body: ""}]
    steps:
      - send:
          value: {protocolHash: "${documents/unknown/hash}", protocolSources: [], body: "${item/body}"}
        expect:
          EX-3: &answered {/status: 200, /json: {$ref: envelope}}
          EX-8: {/json/status: failure, /json/error: Unsupported protocol}

  - name: A string that is no hash is refused like an unknown hash
    addition: true
    steps:
      - send: {value: {protocolHash: no hash, protocolSources: [], body: x}}
        expect:
          EX-8: {/json/status: failure, /json/error: Unsupported protocol}

  - name: A request that is not JSON is malformed
    each:
      - {label: empty, raw: ""}
      - {label: not JSON, raw: "Hello"}
      - {label: cut short, raw: '{"protocolHash": "${documents/unknown/hash}", "body": "x"'}
    steps: &malformed
      - send: {raw: "${item/raw}"}
        expect:
          EX-6: {/status: 400}

  # The Standard's own example answers a missing body with HTTP 200, so it asks for 400 only above.
  - name: A request that is not a JSON object is malformed
    addition: true
    each:
      - {label: an array, raw: "[]"}
      - {label: a string, raw: '"Hello"'}
      - {label: a null, raw: "null"}
    steps: *malformed

  - name: A field of the wrong type is malformed
    addition: true
    each:
      - {label: no body, fields: '"protocolSources": []'}
      - {label: a null body, fields: '"body": null'}
      - {label: a number as body, fields: '"body": 1'}
      - {label: an array as body, fields: '"body": ["x"]'}
      - {label: sources as text, fields: '"body": "x", "protocolSources": "text"'}
      - {label: a number as a source, fields: '"body": "x", "protocolSources": [1]'}
      - {label: multiround as text, fields: '"body": "x", "multiround": "true"'}
    steps:
      - send: {raw: '{"protocolHash": "${documents/unknown/hash}", ${item/fields}}'}
        expect:
          EX-6: {/status: 400}

  - name: A hash that is a number is malformed
    addition: true
    steps:
      - send: {value: {protocolHash: 1, protocolSources: [], body: x}}
        expect:
          EX-6: {/status: 400}

  - name: An unknown field is ignored
    steps:
      - send:
          value:
            {protocolHash: "${documents/unknown/hash}", protocolSources: [], body: x, unknown: [1]}
        expect:
          EX-7: &refused {/status: 200, /json/status: failure}

  - name: An unknown field does not change a call
    needs: [add]
    steps:
      - send:
          value: {protocolHash: "${add}", protocolSources: [], body: {a: 1, b: 2}, unknown: {a: 5}}
        expect:
          EX-7: {/status: 200, /json/body/result: 3}

  - name: Sources and multiround may be left out
    addition: true
    steps:
      - send: {value: {protocolHash: "${documents/unknown/hash}", body: x}}
        expect:
          EX-9: *refused

  - name: A body alone is a request in plain language
    needs: [talk]
    steps:
      - send: {value: {body: This is a conformance check. Use no tool and answer OK.}}
        expect:
          EX-9: *answered

  - name: Null is read as absent
    steps:
      - send:
          value:
            {protocolHash: "${documents/unknown/hash}", protocolSources: null, multiround: null, body: x}
        expect:
          EX-10: *refused

  - name: A path that is not served is not found
    steps:
      - send: {method: GET, path: "/conformance-${unique}"}
        expect:
          EX-11: {/status: 404}
      - send:
          path: /conformance-${unique}
          value: &nothing {protocolHash: "${documents/unknown/hash}", protocolSources: [], body: x}
        expect:
          EX-11: {/status: 404}

  - name: The base URL has two spellings
    steps:
      - send: {trailing_slash: false, value: *nothing}
        expect:
          EX-12: {/status: 200}
      - send: {trailing_slash: true, value: *nothing}
        expect:
          EX-12: {/status: 200}

  - name: A content type may have parameters
    addition: true
    steps:
      - send: {headers: {Content-Type: application/json; charset=utf-8}, value: *nothing}
        expect:
          EX-3: *answered

  - name: What a web page can post is refused
    each:
      - {label: text, type: text/plain}
      - {label: a form, type: application/x-www-form-urlencoded}
    steps:
      - send: {headers: {Content-Type: "${item/type}"}, value: *nothing}
        expect:
          EX-14: {/status: 415}

  - name: A POST with no content type is refused
    steps:
      - send: {headers: {Content-Type: null}, value: *nothing}
        expect:
          EX-14: {/status: 415}

  - name: A breach of a task's rules is inside a success
    needs: [add]
    steps:
      - send: {value: {protocolHash: "${add}", protocolSources: [], body: {a: 1}}}
        expect:
          EX-15: {/status: 200, /json/status: success}

sender:
  - name: A call is a POST of JSON to the base URL
    steps:
      - run: {task: conformance.echo, arguments: {value: "Grüße, 世界 🙂"}, serves: [echo]}
        expect:
          EX-1:
            /calls/0/route: POST /
            /calls/0/headers/content-type: {$ref: json-media-type}
            /calls/0/json: {$ref: request}
          EX-2:
            /calls/0/json: {required: [protocolHash]}
            /calls/0/json/protocolSources: {type: array}
          DOC-2: {/calls/0/json/protocolHash: {type: string, pattern: '^[0-9a-fA-F]{40}$'}}
          TASK-2: {/calls/0/json/body: {const: {value: "Grüße, 世界 🙂"}}}

  - name: An unknown field is ignored
    steps:
      - run:
          replies:
            POST /: [{value: {status: success, body: {result: 3}, unknown: [1]}}]
        expect:
          EX-7: {/output/result: 3}
