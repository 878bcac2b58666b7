// 40 letters whose `n` is text, which their pipeline refuses again.

import assert from "node:assert/strict";
import { browse, inspect, press, pressTwice, says } from "./browser.js";

const root = process.argv[2];

async function sendsOnceAndSaysThatAllBounced(page) {
  await page.goto(`${root}/replay?q=offset:0..2`);
  await pressTwice(page, /^Send/);
  await says(page, /Started this replay of 3 letters\. The form came twice.*all bounced .*Why they bounced .*\.n/);
  assert.equal(await page.locator(".badge.good").count(), 0);
  await inspect(page);
  const result = page.url();
  await page.goBack();
  await says(page, /This form has been sent/);
  assert.equal(await page.getByRole("button", { name: /^Send/ }).count(), 0);
  await press(page, "See what it did");
  assert.equal(page.url(), result);
  await Promise.all([page.waitForEvent("load"), page.locator("#bounces a.row").click()]);
  await says(page, /match bounce_of:\w+.*Open 3 /);
}

async function showsTheOptionsThatItSends(page) {
  await page.goto(`${root}/replay?q=offset:10..29`);
  await page.getByLabel("Canary").fill("2");
  await page.getByLabel("Records a second").fill("50");
  await press(page, "Preview");
  await page.goBack();
  assert.deepEqual([await page.getByLabel("Canary").inputValue(), await page.getByLabel("Records a second").inputValue()], ["", ""]);

  await page.getByLabel("Fix the value with jq").fill('.note += "-end"');
  await page.getByLabel("Canary").fill("2");
  await page.getByText("More options").click();
  await page.getByLabel("Halt when more").fill("half");
  await press(page, "Preview");
  assert.match(await page.getByRole("alert").innerText(), /20%|percent|share/);
  await page.getByLabel("Halt when more").fill("");
  await press(page, "Preview");
  assert.match(await page.locator("ins").first().innerText(), /^\+ …x+-end"$/);
}

async function leadsOnFromAHalt(page) {
  await press(page, /^Send/);
  await says(page, /Replay \w+ halted .*Why they bounced.*Canary .*? 2 0 2 0/);
  await press(page, "Replay again");
  await says(page, /would be sent for 20 letters/);
}

async function showsAnEdit(page) {
  await page.goto(`${root}/letters?q=offset:30`);
  await press(page, /IllegalStateException/);
  const letter = page.url();
  await press(page, "Edit and replay");
  const box = page.getByLabel("Value");
  await box.fill((await box.inputValue()).replace('"30"', "30"));
  await press(page, "Preview");
  await press(page, /^Send/);
  await says(page, /Replay \w+ recovered /);
  await page.goto(letter);
  assert.deepEqual(await page.locator(".history del, .history ins").allInnerTexts(), ['- "n": "30"', '+ "n": 30']);
  await inspect(page);
}

async function discardsOnceAndAsksBeforeItRestores(page) {
  await page.goto(`${root}/discard?q=offset:31..39`);
  await page.getByLabel("Reason").fill("noise");
  await pressTwice(page, "Discard 9 letters");
  await says(page, /Discarded 9 letters\./);
  await press(page, "Restore all…");
  await inspect(page);
  await press(page, "Restore 9 letters");
  await says(page, /Restored 9 letters\./);
}

await browse(async (open) => {
  const page = await open(root);
  for (const step of [sendsOnceAndSaysThatAllBounced, showsTheOptionsThatItSends, leadsOnFromAHalt, showsAnEdit, discardsOnceAndAsksBeforeItRestores]) {
    await step(page);
  }
}, /status of 400/);
