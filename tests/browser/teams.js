// Two people sign in through the provider, and follow every kind of link: teams.js CONSOLE TERMINAL_LINK.

import assert from "node:assert/strict";
import { browse, follow, inspect, press } from "./browser.js";

const [root, terminal] = process.argv.slice(2);
const TRUSTING = { ignoreHTTPSErrors: true };
const WORDS = { billing: /billing|invoice/, payroll: /payroll|salary/ };

/** Returns the page, and the provider's answer with the cookies that it met. */
async function signIn(open, name) {
  const page = await open(`${root}/report`, TRUSTING);
  await press(page, "Sign in with your account");
  const cookies = await page.context().cookies();
  const answer = page.waitForRequest(/sign-in\/callback/);
  await page.locator("input").fill(name);
  await press(page, "Continue");
  assert.equal(page.url(), `${root}/report`);
  return { page, cookies, answer: (await answer).url() };
}

/** Visits one page of each shape of address that the pages link to. Returns those addresses. */
async function crawl(page, own, other) {
  const shape = (url) => `${url.pathname.replace(/^(\/(letters|causes|replays))\/\w+/, "$1/ID")}?${[...url.searchParams.keys()]}`;
  const found = new Map([["/?", `${root}/`]]);
  const naming = [];
  for (const [kind, url] of found) {
    const response = await follow(page, url);
    const body = await response.text();
    assert.doesNotMatch(body, WORDS[other], url);
    if (!response.headers()["content-type"].startsWith("text/html")) continue;
    if (WORDS[own].test(await page.locator("main").innerText())) naming.push(kind);
    for (const link of await page.locator("a[href]").evaluateAll((links) => links.map((link) => new URL(link.getAttribute("href"), link.baseURI).href))) {
      if (link.startsWith(root) && !found.has(shape(new URL(link)))) found.set(shape(new URL(link)), link);
    }
  }
  for (const kind of ["/?", "/letters?", "/letters/ID?", "/causes/ID?", "/replays?", "/replays/ID?", "/alerts?", "/report?", "/audit?"]) {
    assert.ok(naming.includes(kind), `${kind} does not name ${own}; these do: ${naming}`);
  }
  return found;
}

await browse(async (open) => {
  const [ann, bob] = [await signIn(open, "ann+billing"), await signIn(open, "bob+payroll")];
  await inspect(ann.page);
  const anns = await crawl(ann.page, "billing", "payroll");
  await crawl(bob.page, "payroll", "billing");
  for (const kind of ["/letters/ID?", "/causes/ID?", "/replays/ID?"]) {
    assert.equal((await bob.page.goto(anns.get(kind))).status(), 404, kind);
  }

  const thief = await open(root, TRUSTING);
  for (const [cookies, saying] of [[[], /not begun in this browser/], [ann.cookies, /used already/]]) {
    await thief.context().addCookies(cookies);
    assert.equal((await thief.goto(ann.answer)).status(), 403);
    assert.match(await thief.locator("main").innerText(), saying);
  }
  assert.equal((await thief.goto(root)).status(), 401);

  await bob.page.goto(terminal);
  await inspect(bob.page);
  await press(bob.page, "Allow");
}, /status of 40[134]/);
