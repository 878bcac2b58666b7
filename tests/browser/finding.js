// 2,500 letters over 41 days, of which only the newest 1,000 have firmware 2.0; and one letter with a long trace.

import assert from "node:assert/strict";
import { PHONE, browse, inspect, press, pressTwice, says } from "./browser.js";

const root = process.argv[2];
const query = (page) => page.getByLabel("Query").inputValue();
const post = (page, value) => page.request.post(`${root}/api/v1/letters`, { data: { consumer: "live", record: { value }, failure: { message: "late" } } });

async function search(page, text) {
  await page.getByLabel("Query").fill(text);
  await press(page, "Search");
}

async function keepsTheQueryAndWidens(page) {
  await says(page, /IllegalStateException no stock .*2,500 2,500 41d ago/);
  await search(page, "host:h1 since:3h");
  await says(page, /Open letters 4 /);
  await press(page, "1y");
  assert.equal(await query(page), "host:h1");
  await says(page, /1,250 letters failed since/);
  await press(page, /^Letters$/);
  await press(page, "24h");
  await press(page, /^7d/);
  await press(page, "Any time");
  await says(page, /1,250 letters Replay all/);
  await press(page, "Overview");
  await press(page, /IllegalStateException/);
  await says(page, /only the letters that match host:h1.*Open 1,250 /);
  await inspect(page);
}

async function tellsASampleFromAll(page) {
  await press(page, "Show the whole cause");
  assert.deepEqual(await page.locator("#explain .chip").allInnerTexts(), ["100% partition 0", "100% shop eu"]);
  await says(page, /firmware in the newest 1,000 only 2\.0 1,000 of 1,000/);

  await page.goto(`${root}/letters?q=stock+consumer:billing`);
  await says(page, /2,500 letters Replay all.*host in the newest 1,000 only/);
  await page.goto(`${root}/letters?q=not:host:h1x+consumer:billing`);
  const links = await page.locator(".facet a").evaluateAll((links) => links.map((link) => link.href));
  assert.equal(links.length, 3);
  for (const link of links) {
    await page.goto(link);
    await says(page, /(1,250|1,000) letters Replay all/);
  }
}

async function namesWhatIsWrongWithAQuery(page) {
  await search(page, "consumer:biling host:h1");
  await says(page, /No letter matches consumer:biling\./);
  await inspect(page);
  await press(page, "consumer:billing");
  await says(page, /1,250 letters/);
  await search(page, "topic=orders");
  await says(page, /a field is written as topic:orders/);
  await search(page, "state:opne");
  assert.doesNotMatch(await page.locator("main").innerText(), /No letter/);
  assert.match(await page.getByRole("alert").innerText(), /the states are/);
}

async function showsAllOfALetter(page) {
  await page.goto(`${root}/letters?q=consumer:mail`);
  await page.setViewportSize(PHONE);
  assert.ok(await page.getByText("a-key-a-key-").isVisible());
  await inspect(page);
  await press(page, /^Long/);
  assert.doesNotMatch(await page.locator("main").innerText(), /header-end|trace-end/);
  await press(page, "Show all");
  await says(page, /header-end.*trace-end/);
  await inspect(page);
}

async function staysLiveAsAWhole(page) {
  await page.goto(`${root}/?q=consumer:live`);
  for (const count of [1, 2]) {
    await post(page, `${count}`);
    await says(page, new RegExp(`Open letters ${count} `));
    assert.match(await page.locator("tbody").innerText(), new RegExp(`\\s${count}\\s+${count}\\s`));
  }
  await page.route("**/*", (route) => route.abort());
  await says(page, /These numbers are not current/);
  await page.unrouteAll();
}

async function keepsADraftAndStoresItOnce(page) {
  await press(page, "late");
  const note = page.getByRole("textbox", { name: "Note" });
  await note.fill("ask the mail team");
  await post(page, "3");
  await says(page, /Open 3 /);
  assert.ok(await note.evaluate((box) => box === document.activeElement));
  await page.reload();
  assert.equal(await note.inputValue(), "ask the mail team");
  await pressTwice(page, "Add note");
  await says(page, /Added the note\./);
  assert.deepEqual([await note.inputValue(), await page.locator(".note").count()], ["", 1]);
}

await browse(async (open) => {
  const page = await open(root);
  for (const step of [keepsTheQueryAndWidens, tellsASampleFromAll, namesWhatIsWrongWithAQuery, showsAllOfALetter, staysLiveAsAWhole, keepsADraftAndStoresItOnce]) {
    await step(page);
  }
}, /status of 400|ERR_FAILED/);
