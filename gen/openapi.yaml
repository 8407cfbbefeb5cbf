openapi: 3.1.0
info:
  title: Sursa, as this SDK understands it
  version: "1"
  description: |
    Not the vendor's specification. Each route, parameter and field carries
    x-provenance: "documented" if Sursa's pages on errors and idempotency state
    it, "assumed" if they do not.

    Fields are encoded in the order of their names. Renaming one, or making an
    optional one required, changes the bytes of a request and so breaks the
    keys that users have stored.
servers:
  - url: https://api.sursa.com
security:
  - apiKey: []

paths:
  /v1/cards/text:
    post:
      operationId: createTextCard
      x-provenance: documented
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CreateTextCardRequest"}
      responses:
        "201": {$ref: "#/components/responses/CardReply"}
        default: {$ref: "#/components/responses/ErrorReply"}

  /v1/cards-by-external-id/{external_id}:
    put:
      operationId: upsertCard
      x-provenance: documented
      parameters:
        - {name: external_id, in: path, required: true, schema: {type: string}, x-provenance: documented}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/UpsertCardRequest"}
      responses:
        "200": {$ref: "#/components/responses/CardReply"}
        default: {$ref: "#/components/responses/ErrorReply"}

  /v1/cards/{id}:
    parameters:
      - $ref: "#/components/parameters/ID"
    get:
      operationId: getCard
      x-provenance: assumed
      responses:
        "200": {$ref: "#/components/responses/CardReply"}
        default: {$ref: "#/components/responses/ErrorReply"}
    patch:
      operationId: updateCard
      x-provenance: assumed
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/UpdateCardRequest"}
      responses:
        "200": {$ref: "#/components/responses/CardReply"}
        default: {$ref: "#/components/responses/ErrorReply"}
    delete:
      operationId: deleteCard
      x-provenance: assumed
      responses:
        "204": {description: Deleted., x-provenance: assumed}
        default: {$ref: "#/components/responses/ErrorReply"}

components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer, x-provenance: documented}

  parameters:
    ID: {name: id, in: path, required: true, schema: {type: string}, x-provenance: assumed}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: Optional at Sursa. Required here, since the SDK always sends it.
      required: true
      schema: {type: string, pattern: "^[ -~]{1,255}$"}
      x-provenance: documented

  responses:
    CardReply:
      description: The card.
      x-provenance: assumed
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Card"}
    ErrorReply:
      description: Any failure.
      x-provenance: documented
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ErrorEnvelope"}

  schemas:
    Card:
      type: object
      description: is a unit of knowledge.
      required: [id]
      properties:
        id: {type: string, minLength: 1, x-provenance: assumed}
        title: {type: string, x-provenance: assumed}
        body_markdown: {type: string, x-provenance: assumed}
        external_id: {type: string, x-provenance: assumed}
        metadata: {type: object, x-go-type: Metadata, x-provenance: assumed}
        status: {type: string, x-provenance: assumed}
        created_at: {type: string, x-go-type: Timestamp, x-omitempty: false, x-omitzero: true, x-provenance: assumed}
        updated_at: {type: string, x-go-type: Timestamp, x-omitempty: false, x-omitzero: true, x-provenance: assumed}

    CreateTextCardRequest:
      type: object
      description: is a new card.
      additionalProperties: false
      required: [title, body_markdown]
      properties:
        title: {type: string, minLength: 1, x-provenance: documented}
        body_markdown: {type: string, x-provenance: documented}
        external_id: {type: string, x-provenance: assumed}
        metadata: {type: object, x-go-type: Metadata, x-provenance: assumed}

    UpsertCardRequest:
      type: object
      description: is the whole content of a card.
      additionalProperties: false
      required: [title, body_markdown]
      properties:
        title: {type: string, minLength: 1, x-provenance: assumed}
        body_markdown: {type: string, x-provenance: assumed}
        metadata: {type: object, x-go-type: Metadata, x-provenance: assumed}

    UpdateCardRequest:
      type: object
      description: changes the fields that are set.
      additionalProperties: false
      properties:
        title: {type: string, x-go-type-skip-optional-pointer: false, x-provenance: assumed}
        body_markdown: {type: string, x-go-type-skip-optional-pointer: false, x-provenance: assumed}
        external_id: {type: [string, "null"], x-provenance: assumed}
        metadata: {type: object, x-go-type: Metadata, x-omitempty: false, x-omitzero: true, x-provenance: assumed}

    ErrorEnvelope:
      type: object
      description: is the body of every error.
      required: [error]
      properties:
        detail:
          description: is a message, or for validation.failed a list of ValidationDetail.
          x-go-type: json.RawMessage
          x-provenance: documented
        error: {$ref: "#/components/schemas/ErrorInfo", x-provenance: documented}

    ErrorInfo:
      type: object
      description: says why a request failed.
      required: [code, message, request_id]
      properties:
        code: {type: string, x-provenance: documented}
        message: {type: string, x-provenance: documented}
        details: {type: object, x-go-type: json.RawMessage, x-provenance: documented}
        request_id: {type: string, x-provenance: documented}
        doc_url: {type: string, x-provenance: documented}

    ValidationDetail:
      type: object
      description: is one field that failed validation.
      required: [loc, msg, type]
      properties:
        loc: {type: array, items: {x-go-type: json.RawMessage}, x-provenance: documented}
        msg: {type: string, x-provenance: documented}
        type: {type: string, x-provenance: documented}
