// The emulator of WorkOS on loopback. A second server lists what it has stored, since the API cannot list audit events.
import { createServer } from "node:http";
import { createEmulator } from "@workos/emulate";
import { getWorkOSStore } from "@workos/emulate/workos";

const emulator = await createEmulator({ hostname: "127.0.0.1", port: 0 });
const store = getWorkOSStore(emulator.store);
const ledger = createServer((_, res) =>
  res.end(JSON.stringify([...store.auditLogEvents.all().map((e) => e.actor.id), ...store.organizations.all().map((o) => o.name)])),
).listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${emulator.port} 127.0.0.1:${ledger.address().port}`));
process.stdin.on("end", () => process.exit()).resume(); // ends with the test, however that ends
