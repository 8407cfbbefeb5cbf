// POST /orders behind @node-idempotency/nestjs. GET /orders lists the ref of every order that the handler ran.
require("reflect-metadata");
const { Body, Controller, Get, Module, Post } = require("@nestjs/common");
const { NestFactory } = require("@nestjs/core");
const { Idempotent, NodeIdempotencyModule } = require("@node-idempotency/nestjs");

const stored = [];

class Orders {
  async create(order) {
    stored.push(order.ref);
    await new Promise((resolve) => setTimeout(resolve, order.work_ms ?? 0));
    return { ref: order.ref };
  }
  list() {
    return stored;
  }
}

// Plain JavaScript has no decorator syntax, so the decorators are called by hand.
const decorate = (method, ...decorators) =>
  decorators.forEach((d) => d(Orders.prototype, method, Object.getOwnPropertyDescriptor(Orders.prototype, method)));
Body()(Orders.prototype, "create", 0);
decorate("create", Post(), Idempotent());
decorate("list", Get());
Controller("orders")(Orders);

class App {}
Module({ imports: [NodeIdempotencyModule.forRootAsync({ storage: { adapter: "memory" } })], controllers: [Orders] })(App);

NestFactory.create(App, { logger: false }).then(async (app) => {
  const server = await app.listen(0, "127.0.0.1");
  console.log(`127.0.0.1:${server.address().port}`);
});
process.stdin.on("end", () => process.exit()).resume(); // ends with the test, however that ends
