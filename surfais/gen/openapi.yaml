openapi: 3.1.0
info:
  title: Surfais, as this SDK understands it
  version: "1"
  description: |
    Not the vendor's specification. Each route, parameter and field carries
    x-provenance: "documented" if Surfais's page on idempotency states it,
    "assumed" if it does not. As in Sursa's file, the names of a request's
    fields fix its bytes.
servers:
  - url: https://api.surfais.com
security:
  - apiKey: []

paths:
  /v1/orgs/{org_id}/prompts:
    post:
      operationId: createPrompt
      x-sdk-method: Prompts.Create
      x-provenance: documented
      parameters:
        - {name: org_id, in: path, required: true, schema: {type: string}, x-provenance: documented}
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CreatePromptRequest"}
      responses:
        "201":
          description: The prompt.
          x-provenance: documented
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {$ref: "#/components/schemas/Prompt"}}}
        default: {$ref: "#/components/responses/ErrorReply"}

  /v1/orgs/{org_id}/prompts/{prompt_id}:
    delete:
      operationId: deletePrompt
      x-sdk-method: Prompts.Delete
      x-provenance: assumed
      parameters:
        - {name: org_id, in: path, required: true, schema: {type: string}, x-provenance: assumed}
        - {name: prompt_id, in: path, required: true, schema: {type: string}, x-provenance: assumed}
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "204": {description: Deleted., x-provenance: assumed}
        default: {$ref: "#/components/responses/ErrorReply"}

  /v1/orgs/{org_id}/brands/{brand_id}/scan-requests:
    post:
      operationId: createScanRequest
      x-sdk-method: ScanRequests.Create
      x-provenance: documented
      parameters:
        - {name: org_id, in: path, required: true, schema: {type: string}, x-provenance: documented}
        - {name: brand_id, in: path, required: true, schema: {type: string}, x-provenance: documented}
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "202":
          description: The queued scan.
          x-provenance: assumed
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {$ref: "#/components/schemas/ScanRequest"}}}
        default: {$ref: "#/components/responses/ErrorReply"}

  /v1/webhook-endpoints/{endpoint_id}/rotate-secret:
    post:
      operationId: rotateSecret
      x-sdk-method: WebhookEndpoints.RotateSecret
      x-provenance: documented
      parameters:
        - {name: endpoint_id, in: path, required: true, schema: {type: string}, x-provenance: documented}
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200":
          description: The new secret.
          x-provenance: assumed
          content:
            application/json:
              schema: {type: object, required: [data], properties: {data: {$ref: "#/components/schemas/RotatedSecret"}}}
        default: {$ref: "#/components/responses/ErrorReply"}

components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer, x-provenance: documented}

  parameters:
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: Optional at Surfais. Required here, since the SDK always sends it.
      required: true
      schema: {type: string, minLength: 1, maxLength: 255}
      x-provenance: documented

  responses:
    ErrorReply:
      description: Any failure.
      x-provenance: documented
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ErrorEnvelope"}

  schemas:
    Prompt:
      type: object
      description: is a question that is tracked for a brand.
      required: [id, active]
      properties:
        id: {type: string, minLength: 1, x-provenance: documented}
        active: {type: boolean, x-provenance: documented}
        brand_id: {type: string, x-provenance: assumed}
        text: {type: string, x-provenance: assumed}
        countries: {type: array, items: {type: string}, x-provenance: assumed}

    CreatePromptRequest:
      type: object
      description: is a new prompt.
      additionalProperties: false
      required: [brand_id, text]
      properties:
        brand_id: {type: string, x-provenance: documented}
        text: {type: string, x-provenance: documented}
        countries: {type: array, items: {type: string}, x-provenance: documented}

    ScanRequest:
      type: object
      description: is a queued scan of a brand.
      required: [id]
      properties:
        id: {type: string, x-provenance: assumed}
        status: {type: string, x-provenance: assumed}
        idempotency_key:
          type: string
          description: is the scan queue's own key for the brand and the day.
          x-provenance: documented

    RotatedSecret:
      type: object
      description: is a webhook endpoint's new secret.
      required: [secret]
      properties:
        secret: {type: string, minLength: 1, x-provenance: assumed}

    ErrorEnvelope:
      type: object
      description: is the body of every error.
      required: [error, request_id]
      properties:
        error: {$ref: "#/components/schemas/ErrorInfo", x-provenance: documented}
        request_id: {type: string, x-provenance: documented}

    ErrorInfo:
      type: object
      description: says why a request failed.
      required: [code]
      properties:
        code: {type: string, x-provenance: documented}
        message: {type: string, x-provenance: assumed}
        details:
          description: is a list of FieldDetail, or an object such as ConflictDetails.
          x-go-type: json.RawMessage
          x-provenance: documented

    FieldDetail:
      type: object
      description: is one field or header that failed validation.
      required: [path, code]
      properties:
        path: {type: string, x-provenance: documented}
        code: {type: string, x-provenance: documented}
        message: {type: string, x-provenance: assumed}

    ConflictDetails:
      type: object
      description: names the object that already exists.
      properties:
        existing_id: {type: string, x-provenance: documented}
