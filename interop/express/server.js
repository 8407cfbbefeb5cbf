// The same API as the Fiber server in servers_test.go, behind express-idempotency as it comes.
const express = require("express");
const { idempotency, getSharedIdempotencyService } = require("express-idempotency");

const executed = [];
const app = express();
app.set("env", "test"); // or Express logs a stack for each 409

app.post("/orders", express.json(), idempotency(), (req, res) => {
  if (getSharedIdempotencyService().isHit(req)) return;
  executed.push(req.body.ref);
  const order = { ref: req.body.ref, padding: "x".repeat(2000) };
  setTimeout(() => res.status(201).json(order), Number(req.get("X-Work-Ms") ?? 0));
});
app.get("/executed", (_, res) => res.json(executed));

const server = app.listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${server.address().port}`));
process.stdin.on("end", () => process.exit()).resume(); // ends with the test, however that ends
