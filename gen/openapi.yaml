openapi: 3.1.0
info:
  title: Sursa, as this SDK understands it
  version: "1"
  description: |
    Not the vendor's specification. Each route, parameter and field carries
    x-provenance: "documented" if Sursa's pages on errors and idempotency state
    it, "assumed" if they do not. x-sdk-method names the typed method of a route, and
    x-read-only marks a POST that only reads.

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
      x-sdk-method: Cards.CreateText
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
      x-sdk-method: Cards.UpsertByExternalID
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
      x-sdk-method: Cards.Get
      x-provenance: assumed
      responses:
        "200": {$ref: "#/components/responses/CardReply"}
        default: {$ref: "#/components/responses/ErrorReply"}
    patch:
      operationId: updateCard
      x-sdk-method: Cards.Update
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
      x-sdk-method: Cards.Delete
      x-provenance: assumed
      responses:
        "204": {description: Deleted., x-provenance: assumed}
        default: {$ref: "#/components/responses/ErrorReply"}

  /v1/cards:
    get:
      operationId: listCards
      x-sdk-method: Cards.List
      x-provenance: assumed
      parameters:
        - {name: cursor, in: query, schema: {type: string}, x-provenance: documented}
        - {name: limit, in: query, schema: {type: integer, minimum: 1}, x-provenance: assumed}
      responses:
        "200":
          description: A page.
          x-provenance: assumed
          content:
            application/json:
              schema: {$ref: "#/components/schemas/CardPage"}
        default: {$ref: "#/components/responses/ErrorReply"}

  /v1/webhooks:
    post:
      operationId: createWebhook
      x-sdk-method: Webhooks.Create
      x-provenance: assumed
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CreateWebhookRequest"}
      responses:
        "201": {$ref: "#/components/responses/WebhookReply"}
        default: {$ref: "#/components/responses/ErrorReply"}
    get:
      operationId: listWebhooks
      x-sdk-method: Webhooks.List
      x-provenance: assumed
      parameters:
        - {name: cursor, in: query, schema: {type: string}, x-provenance: assumed}
        - {name: limit, in: query, schema: {type: integer, minimum: 1}, x-provenance: assumed}
      responses:
        "200":
          description: A page.
          x-provenance: assumed
          content:
            application/json:
              schema: {$ref: "#/components/schemas/WebhookPage"}
        default: {$ref: "#/components/responses/ErrorReply"}

  /v1/webhooks/{id}:
    parameters:
      - $ref: "#/components/parameters/ID"
    get:
      operationId: getWebhook
      x-sdk-method: Webhooks.Get
      x-provenance: assumed
      responses:
        "200": {$ref: "#/components/responses/WebhookReply"}
        default: {$ref: "#/components/responses/ErrorReply"}
    patch:
      operationId: updateWebhook
      x-sdk-method: Webhooks.Update
      x-provenance: assumed
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/UpdateWebhookRequest"}
      responses:
        "200": {$ref: "#/components/responses/WebhookReply"}
        default: {$ref: "#/components/responses/ErrorReply"}
    delete:
      operationId: deleteWebhook
      x-sdk-method: Webhooks.Delete
      x-provenance: assumed
      responses:
        "204": {description: Deleted., x-provenance: assumed}
        default: {$ref: "#/components/responses/ErrorReply"}

  /v1/chat:
    post:
      operationId: chat
      x-sdk-method: Chat.Stream
      x-provenance: documented
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ChatBody"}
      responses:
        "200":
          description: |
            Events named delta (ChatDelta), sources (ChatSources, which replaces
            earlier ones), done (ChatDone) and error (ErrorEnvelope). The same
            body is taken to get the same answer again.
          x-provenance: assumed
          content:
            text/event-stream:
              schema: {type: string}
              example: "event: delta\ndata: {\"text\":\"14 days.\"}\n\nevent: done\ndata: {\"conversation_id\":\"c1\"}\n\n"
        default: {$ref: "#/components/responses/ErrorReply"}

  /v1/search:
    post:
      operationId: search
      x-sdk-method: Search.Query
      x-read-only: true
      x-provenance: assumed
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SearchRequest"}
      responses:
        "200":
          description: The hits.
          x-provenance: assumed
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SearchResults"}
        default: {$ref: "#/components/responses/ErrorReply"}

  /v1/catalog/resolve:
    post:
      operationId: resolveCatalog
      x-sdk-method: Catalog.Resolve
      x-read-only: true
      x-provenance: documented
      requestBody:
        required: true
        content:
          application/json:
            schema: {x-provenance: assumed}
      responses:
        "200":
          description: The caller's own shape, as the request is.
          x-provenance: assumed
          content:
            application/json:
              schema: {type: object}
        default: {$ref: "#/components/responses/ErrorReply"}

  /v1/sources/{source_id}/documents/{external_id}:
    put:
      operationId: putDocument
      x-sdk-method: Sources.PutDocument
      x-provenance: assumed
      parameters:
        - {name: source_id, in: path, required: true, schema: {type: string}, x-provenance: assumed}
        - {name: external_id, in: path, required: true, schema: {type: string}, x-provenance: documented}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PutDocumentRequest"}
      responses:
        "200":
          description: What became of the document.
          x-provenance: assumed
          headers:
            X-Request-Id:
              description: Every reply has it. This call needs it, since a gateway's 200 can have a status too.
              required: true
              schema: {type: string, minLength: 1}
              x-provenance: documented
          content:
            application/json:
              schema: {$ref: "#/components/schemas/DocumentResult"}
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
    WebhookReply:
      description: The webhook.
      x-provenance: assumed
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Webhook"}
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
        created_at: {type: string, x-go-type: Timestamp, x-omitempty: false, x-provenance: assumed}
        updated_at: {type: string, x-go-type: Timestamp, x-omitempty: false, x-provenance: assumed}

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

    CardPage:
      type: object
      description: is one page of cards.
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Card"}, x-provenance: assumed}
        next_cursor: {type: string, x-provenance: assumed}

    Webhook:
      type: object
      description: is an address that is told of events.
      required: [id, active]
      properties:
        id: {type: string, minLength: 1, x-provenance: assumed}
        url: {type: string, x-provenance: assumed}
        events: {type: array, items: {type: string}, x-provenance: assumed}
        active: {type: boolean, x-provenance: assumed}
        secret: {type: string, x-provenance: assumed}
        created_at: {type: string, x-go-type: Timestamp, x-omitempty: false, x-provenance: assumed}

    CreateWebhookRequest:
      type: object
      description: is a new webhook.
      additionalProperties: false
      required: [url, events]
      properties:
        url: {type: string, minLength: 1, x-provenance: assumed}
        events: {type: array, items: {type: string}, x-omitzero: true, x-provenance: assumed}

    UpdateWebhookRequest:
      type: object
      description: changes the fields that are set.
      additionalProperties: false
      properties:
        url: {type: string, x-go-type-skip-optional-pointer: false, x-provenance: assumed}
        events: {type: array, items: {type: string}, x-omitempty: false, x-omitzero: true, x-provenance: assumed}
        active: {type: boolean, x-go-type-skip-optional-pointer: false, x-provenance: assumed}

    WebhookPage:
      type: object
      description: is one page of webhooks.
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Webhook"}, x-provenance: assumed}
        next_cursor: {type: string, x-provenance: assumed}

    ChatRequest:
      type: object
      description: is the caller's part of a ChatBody.
      required: [question]
      properties:
        question: {type: string, x-provenance: assumed}
        conversation_id: {type: string, x-provenance: assumed}

    ChatBody:
      type: object
      description: is a ChatRequest with the call's idempotency key.
      additionalProperties: false
      required: [question, request_id]
      properties:
        question: {type: string, minLength: 1, x-provenance: assumed}
        conversation_id: {type: string, x-provenance: assumed}
        request_id: {type: string, minLength: 1, x-provenance: documented}

    ChatDelta:
      type: object
      description: is the next piece of an answer.
      required: [text]
      properties:
        text: {type: string, x-go-type: "*string", x-provenance: assumed}

    ChatSources:
      type: object
      description: lists the cards that an answer rests on.
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/ChatSource"}, x-provenance: assumed}

    ChatSource:
      type: object
      description: is a card that an answer rests on.
      properties:
        card_id: {type: string, x-provenance: assumed}
        title: {type: string, x-provenance: assumed}

    ChatDone:
      type: object
      description: ends an answer.
      properties:
        conversation_id: {type: string, x-provenance: assumed}

    SearchRequest:
      type: object
      description: is a search of the cards.
      additionalProperties: false
      required: [query]
      properties:
        query: {type: string, minLength: 1, x-provenance: assumed}
        limit: {type: integer, minimum: 1, x-provenance: assumed}

    SearchResults:
      type: object
      description: is what a search found.
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/SearchHit"}, x-provenance: assumed}

    SearchHit:
      type: object
      description: is a card that a search found.
      properties:
        card_id: {type: string, x-provenance: assumed}
        title: {type: string, x-provenance: assumed}
        snippet: {type: string, x-provenance: assumed}
        score: {type: number, x-provenance: assumed}

    PutDocumentRequest:
      type: object
      description: is the whole content of a document.
      additionalProperties: false
      required: [title, body_markdown]
      properties:
        title: {type: string, minLength: 1, x-provenance: assumed}
        body_markdown: {type: string, x-provenance: assumed}
        metadata: {type: object, x-go-type: Metadata, x-provenance: assumed}

    DocumentResult:
      type: object
      description: says what became of a document.
      required: [status]
      properties:
        status:
          type: string
          description: is "created", "updated" or "unchanged". Only the last is documented.
          minLength: 1
          x-provenance: assumed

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
