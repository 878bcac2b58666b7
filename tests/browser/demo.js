// From the demo's overview to a recovered backlog.

import assert from "node:assert/strict";
import { browse, inspect, press } from "./browser.js";

await browse(async (open) => {
  const page = await open(process.argv[2]);
  await inspect(page);
  await page.keyboard.press("j");
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  assert.match(await page.locator("h1").innerText(), /UnknownStatus/);
  await inspect(page);

  await press(page, "Replay…");
  await page.getByLabel("Fix the value with jq").fill(".status |= ascii_upcase");
  await page.getByLabel("Canary").first().fill("5");
  assert.ok(await page.getByRole("button", { name: /^Send/ }).isDisabled(), "an outdated preview cannot be sent");
  await press(page, "Preview");
  assert.equal(await page.locator("del").first().innerText(), '- "status": "pending"');
  assert.equal(await page.locator("ins").first().innerText(), '+ "status": "PENDING"');
  await inspect(page);

  const [, letters] = (await page.getByRole("button", { name: /^Send/ }).innerText()).match(/Send (\d+) records/);
  assert.ok(letters > 100);
  await page.getByLabel("Accept the risk").check();
  await press(page, /^Send/);
  // The page must come to this by itself.
  await page.getByText(`${letters} of ${letters} letters sent, ${letters} recovered with a receipt.`).waitFor();
  await inspect(page);

  await press(page, "See them state:recovered");
  await page.getByRole("heading", { name: `${letters} letters` }).waitFor();
  await inspect(page);
  await press(page, /UnknownStatus order/);
  await page.getByText("recovered in replay").waitFor();
  await inspect(page);
  for (const section of ["Replays", "Alerts", "Report", "Sources", "Audit"]) {
    await press(page, section);
    await inspect(page);
  }
});
