title: 6. Negotiation

requirements:
  NEG-1: {end: receiver, level: MUST}
  NEG-2:
    {end: receiver, level: MUST, unobservable: What a receiver's model runs does not show on the wire.}
  NEG-3: {end: sender, level: MUST, unobservable: The sender's command does not negotiate.}
  NEG-4:
    {end: receiver, level: SHOULD, unobservable: No proposal is sure to be accepted by a model.}

receiver:
  - name: The hash `negotiation` opens a conversation
    needs: [talk]
    steps:
      - send:
          value:
            protocolHash: negotiation
            protocolSources: []
            multiround: true
            body: This is a conformance check, and I propose nothing. Answer OK.
        provided: {"": {not: {$ref: unsupported}}}
        otherwise: {verdict: absent, why: The receiver does not negotiate.}
        expect:
          NEG-1:
            /status: 200
            /json/status: success
            /json/conversationId: {type: string}
            /json/conversationExpires: {type: number, exclusiveMinimum: "${now}", maximum: 100000000000}
        capture: {id: /json/conversationId}
      - send: {method: DELETE, path: "/conversations/${id}"}

schemas:
  unsupported:
    required: [json]
    properties:
      json:
        type: object
        required: [error]
        properties: {error: {const: Unsupported protocol}}
