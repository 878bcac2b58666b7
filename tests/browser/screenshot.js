// Serves a day of made-up letters, and takes a picture of the overview.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { browse } from "./browser.js";

const [restante, picture] = process.argv.slice(2);
const HOUR = 3_600_000;

// Consumer, topic, type, message, how many, and between how many hours ago.
const FAULTS = [
  ["billing", "order.create", "com.shop.UnknownStatusException", "Order # has unknown status 'pending'", 1840, 3, 0],
  ["stock", "stock.reserve", "java.sql.SQLTransientException", "Lock wait timeout exceeded for sku #", 610, 70, 0],
  ["telemetry", "iot.reports", "com.shop.OutOfRangeException", "humidity # is above 100", 930, 60, 0],
  ["mailer", "customer.signup", "java.net.SocketTimeoutException", "Read timed out after # ms", 320, 14, 12.5],
  ["es-sink", "order.events", "tools.jackson.core.JsonParseException", "Unexpected end of input at #", 64, 50, 0],
];

const letters = FAULTS.flatMap(([consumer, topic, type, message, count, from, to]) =>
  Array.from({ length: count }, (_, offset) => {
    const share = offset / count;
    const uneven = share + Math.sin(share * 61 + count) / 90;
    const failed_at = new Date(Date.now() - (to + Math.abs(uneven) * (from - to)) * HOUR);
    return {
      consumer,
      record: { key: `k-${offset}`, value: JSON.stringify({ id: offset, status: "pending" }) },
      origin: { kind: "kafka", topic, partition: offset % 4, offset, group: consumer },
      failure: { type, message: message.replace("#", 4100 + offset), failed_at },
      labels: { firmware: offset % 17 ? "1.2" : "1.3" },
    };
  }),
);

const cwd = mkdtempSync(join(tmpdir(), "restante-screenshot"));
const options = { cwd, env: { RESTANTE_ACTOR: "on-call" } };
execFileSync(restante, ["import", "-"], { ...options, input: letters.map((one) => JSON.stringify(one)).join("\n") });
const server = spawn(restante, ["serve", "--listen", "127.0.0.1:0"], options);
try {
  let url;
  for await (const line of createInterface({ input: server.stderr })) {
    url ??= line.match(/console is at (\S+)/)?.[1];
    if (line.includes("serving the ledger")) break;
  }
  server.stderr.resume();
  await browse(async (open) => {
    const page = await open(`${url}?span=24h`, { viewport: { width: 1200, height: 880 }, deviceScaleFactor: 1.5 });
    await page.screenshot({ path: picture });
  });
} finally {
  server.kill();
  await once(server, "exit");
  rmSync(cwd, { recursive: true });
}
