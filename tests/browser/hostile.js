// Signs in under a path prefix, and takes letters whose every field is hostile through every page.

import assert from "node:assert/strict";
import { browse, inspect, press } from "./browser.js";

const [url, token, hostile] = process.argv.slice(2);

async function showsText(page) {
  const shown = await page.evaluate(() => document.body.innerText + document.querySelector("textarea")?.value);
  assert.ok(shown.includes("<script>alert(1)</script>"), `${page.url()} lacks the text`);
  assert.equal(await page.locator("body script, main img").count(), 0, page.url());
  const spelled = await page.locator("body").innerText();
  assert.ok(!["\u001b", "\u202e"].some((character) => spelled.includes(character)), page.url());
}

await browse(async (open) => {
  const page = await open(`${url}/letters?q=offset:0`);
  const visit = async (name) => {
    await press(page, name);
    await showsText(page);
  };
  await inspect(page);
  await page.getByLabel("Token").fill(token);
  await visit("Sign in");

  // A facet's link is a query for exactly that text.
  for (const index of [0, 1, 7]) {
    await page.goto(`${url}/letters?q=offset:0,9`);
    await Promise.all([page.waitForEvent("load"), page.locator(".facet a", { hasText: "script" }).nth(index).click()]);
    await page.getByRole("heading", { name: "1 letter" }).waitFor();
  }
  await Promise.all([page.waitForEvent("load"), page.locator("a.row").click()]);
  await page.getByText("Dead-letter headers").click();
  await showsText(page);
  await inspect(page);
  await visit("Edit and replay");
  assert.equal(await page.getByLabel("Value").inputValue(), hostile);
  await inspect(page);

  await page.goto(`${url}/discard?q=offset:0`);
  await showsText(page);
  await inspect(page);
  await page.getByLabel("Reason").fill(hostile);
  await visit("Discard 1 letter");

  await visit("Overview");
  await Promise.all([page.waitForEvent("load"), page.locator("a.row").click()]);
  await page.getByRole("textbox", { name: "Note" }).fill(hostile);
  await visit("Add note");
  await inspect(page);

  await press(page, "Replay…");
  await page.getByLabel("Fix the value with jq").fill(`. + ${JSON.stringify(hostile)}`);
  await page.getByText("More options").click();
  await page.getByLabel("Send through the pipeline").fill("out");
  await visit("Preview");
  await page.getByLabel("Reason").fill(hostile);
  await visit(/^Send/);
  await visit("Replays");
  await visit("Audit");

  await page.goto(`${url}/letters?q=${encodeURIComponent(`"no label ${hostile.replaceAll('"', '\\"')}":x`)}`);
  await showsText(page);
  await press(page, "Sign out");
  await page.getByLabel("Token").waitFor();
}, /status of 40[01]/);
