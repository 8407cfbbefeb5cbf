openapi: 3.0.3
info: {title: The orders API of the NestJS server, version: "1"}
paths:
  /orders:
    post:
      operationId: createOrder
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Order"}
      responses:
        "201":
          description: The order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Order"}
components:
  schemas:
    Order:
      type: object
      required: [ref, work_ms]
      properties:
        ref: {type: string}
        work_ms: {type: integer, description: is how long the handler takes.}
