title: 7. Authentication

requirements:
  AUTH-1: {end: sender, level: MUST}
  AUTH-2: {end: receiver, level: MUST}
  AUTH-3: {end: receiver, level: SHOULD}
  AUTH-4: {end: sender, level: MUST}
  AUTH-5: {end: receiver, level: MUST}

features:
  # To ask the receiver instead would report one that lets everybody in as merely lacking a feature.
  - name: authentication
    steps:
      - provided: {/tokens: {contains: {const: own}}}
        otherwise: {verdict: absent, why: The receiver needs no token.}
  - name: two callers
    needs: [authentication]
    steps:
      - provided: {/tokens: {contains: {const: other}}}
        otherwise: {verdict: skipped, why: It takes a second caller; see --other-token.}

receiver:
  - name: The base URL needs the token
    needs: [authentication]
    steps:
      - send:
          token: wrong
          value: &nothing {protocolHash: "${documents/unknown/hash}", protocolSources: [], body: x}
        expect: &refused
          AUTH-2: {/status: 401}
      - send: {token: none, value: *nothing}
        expect:
          AUTH-2: {/status: 401}
          AUTH-3: {/headers/www-authenticate: {pattern: '(?i)(^|,)\s*Bearer\b'}}

  - name: Discovery needs the token
    needs: [authentication, discovery]
    steps:
      - {send: {method: GET, path: /wellknown, token: none}, expect: *refused}
      - {send: {method: GET, path: /wellknown, token: wrong}, expect: *refused}

  - name: A conversation needs the token
    needs: [authentication, counter]
    steps:
      - &opened
        send:
          value: {protocolHash: "${counter}", protocolSources: [], multiround: true, body: Hello}
        capture: {id: /json/conversationId}
      - {send: {path: "/conversations/${id}", value: {body: x}, token: none}, expect: *refused}
      - {send: {path: "/conversations/${id}", value: {body: x}, token: wrong}, expect: *refused}
      # DELETE is only a SHOULD, so a receiver may not have the route.
      - send: {method: DELETE, path: "/conversations/${id}", token: none}
        expect:
          AUTH-2: {/status: {enum: [401, 404, 405, 501]}}

  - name: Another caller cannot follow or end a conversation
    needs: [two callers, counter]
    steps:
      - *opened
      - send: {path: "/conversations/${id}", value: {body: x}, token: other}
        expect:
          AUTH-5: {/status: 404}
      - send: {method: DELETE, path: "/conversations/${id}", token: other}
      - send: {path: "/conversations/${id}", value: {body: x}}
        expect:
          AUTH-5: {/json/status: success}

sender:
  - name: Every request has the token
    steps:
      - run: {token: true}
        expect:
          AUTH-1:
            /requests:
              minItems: 1
              items:
                properties:
                  headers:
                    required: [authorization]
                    properties: {authorization: {const: "Bearer ${token}"}}

  - name: A redirect does not carry the token to another origin
    each:
      - {label: discovery, route: GET /wellknown, path: /wellknown}
      - {label: a call, route: POST /, path: ""}
    steps:
      - run:
          token: true
          replies:
            ${item/route}: [{status: 307, headers: {Location: "${elsewhere}${item/path}"}}]
        expect:
          AUTH-4:
            /elsewhere:
              items:
                properties:
                  headers: {additionalProperties: {not: {pattern: "${token}"}}}
