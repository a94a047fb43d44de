openapi: 3.1.0
info:
  title: Agora receiver
  version: "1"
  description: The routes under a receiver's base URL. README.md, runs.md and extensions.md are the authority.
security:
  - {}
  - bearer: []
paths:
  /:
    post:
      operationId: send
      summary: Send a message, call a typed task, or open a conversation.
      parameters:
        - $ref: "#/components/parameters/Key"
        - {name: Agora-Timeout, in: header, schema: {type: number, minimum: 0, maximum: 1.0e+15}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: schemas/request.json
                - $ref: schemas/batch.json
      responses:
        "200": {$ref: "#/components/responses/Reply"}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /wellknown:
    get:
      operationId: discover
      summary: List the documents that the receiver supports.
      responses:
        "200":
          description: Each hash with its sources.
          content:
            application/json:
              schema: {$ref: schemas/wellknown.json}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /conversations/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string, minLength: 1}}
    post:
      operationId: follow
      summary: Send the next message of a conversation.
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200": {$ref: "#/components/responses/Reply"}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: close
      summary: End a conversation.
      responses:
        "200":
          description: It has ended, or never existed.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties:
                  status: {const: success}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /runs:
    post:
      operationId: start
      summary: Start a typed task as a run.
      parameters:
        - $ref: "#/components/parameters/Key"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: schemas/start.json}
      responses:
        "200":
          description: The run, or `Unsupported protocol`.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/RunReply"
                  - $ref: schemas/failure.json
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
    get:
      operationId: list
      summary: List the caller's runs, newest first.
      parameters:
        - {name: status, in: query, schema: {$ref: "schemas/run.json#/properties/status"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1.0e+15}}
        - {name: before, in: query, schema: {$ref: "schemas/run.json#/properties/id"}}
      responses:
        "200":
          description: The runs, perhaps without their outputs.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: schemas/success.json
                  - properties: {body: {$ref: schemas/run-list.json}}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /questions:
    get:
      operationId: questions
      summary: List the open questions that the caller may answer.
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1.0e+15}}
      responses:
        "200":
          description: The questions, each with the id of its run.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: schemas/success.json
                  - properties: {body: {$ref: schemas/question-list.json}}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /runs/{run}:
    parameters:
      - $ref: "#/components/parameters/Run"
    get:
      operationId: read
      summary: Read a run, or wait for its end.
      parameters:
        - {name: wait, in: query, schema: {type: number, minimum: 0, maximum: 1.0e+15}}
      responses:
        "200": {$ref: "#/components/responses/Run"}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /runs/{run}/events:
    parameters:
      - $ref: "#/components/parameters/Run"
    get:
      operationId: events
      summary: Follow a run's events.
      parameters:
        - {name: Last-Event-ID, in: header, schema: {type: integer, minimum: 0, maximum: 1.0e+15}}
        - {name: after, in: query, schema: {type: integer, minimum: 0, maximum: 1.0e+15}}
      responses:
        "200":
          description: Server-Sent Events. The data of each fits schemas/event.json.
          content:
            text/event-stream: {}
        "204":
          description: The run has ended, and no event is left.
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /runs/{run}/controls:
    parameters:
      - $ref: "#/components/parameters/Run"
    post:
      operationId: control
      summary: Cancel or steer a run, answer its question, or accept a change.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: schemas/control.json}
      responses:
        "200": {$ref: "#/components/responses/Run"}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /messages:
    post:
      operationId: message
      summary: Send a message to an address.
      parameters:
        - $ref: "#/components/parameters/Key"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: schemas/message.json}
      responses:
        "200": {$ref: "#/components/responses/Run"}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
  /topics:
    post:
      operationId: publish
      summary: Send a message to each subscriber of a topic.
      parameters:
        - $ref: "#/components/parameters/Key"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: schemas/publication.json}
      responses:
        "200":
          description: A receipt for each subscriber.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: schemas/success.json
                  - properties: {body: {$ref: schemas/receipts.json}}
        4XX: {$ref: "#/components/responses/Refusal"}
        "503": {$ref: "#/components/responses/Refusal"}
components:
  parameters:
    Run: {name: run, in: path, required: true, schema: {$ref: "schemas/run.json#/properties/id"}}
    Key: {name: Idempotency-Key, in: header, schema: {type: string, pattern: "^[ -~]{1,256}$"}}
  schemas:
    RunReply:
      allOf:
        - $ref: schemas/success.json
        - properties: {body: {$ref: schemas/run.json}}
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  requestBodies:
    Request:
      required: true
      content:
        application/json:
          schema: {$ref: schemas/request.json}
  responses:
    Reply:
      description: A success or a failure.
      content:
        application/json:
          schema:
            oneOf:
              - $ref: schemas/success.json
              - $ref: schemas/failure.json
        text/event-stream:
          schema: {type: string, description: A stream of items that was asked for.}
    Run:
      description: The run as it stands.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/RunReply"}
    Refusal:
      description: The request was turned away, and nothing ran.
      content:
        application/json:
          schema: {$ref: schemas/failure.json}
