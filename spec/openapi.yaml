openapi: 3.1.0
info:
  title: Agora receiver
  version: "1"
  description: The routes under a receiver's base URL. README.md beside this file is the authority.
security:
  - {}
  - bearer: []
paths:
  /:
    post:
      operationId: send
      summary: Send a message, call a typed task, or open a conversation.
      requestBody: {$ref: "#/components/requestBodies/Request"}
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
components:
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
    Refusal:
      description: The request was turned away, and nothing ran.
      content:
        application/json:
          schema: {$ref: schemas/failure.json}
