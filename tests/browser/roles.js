// With each token, one link and one button of every kind that the pages offer must work: roles.js CONSOLE TOKEN...

import assert from "node:assert/strict";
import { browse, follow, press } from "./browser.js";

const [root, ...tokens] = process.argv.slice(2);
const shape = (url) => `${url.pathname.replace(/^(\/api\/v1)?(\/(letters|causes|replays))\/\w+/, "$1$2/ID")}?${[...url.searchParams.keys()]}`;

/** What each button of a form that posts would send, with something in each field that needs it. */
function submits() {
  const buttons = [...document.querySelectorAll("main button")].filter((button) => (button.formMethod || button.form?.method) === "post");
  return buttons.map((button) => {
    const fields = new URLSearchParams(new FormData(button.form, button));
    for (const field of button.form.querySelectorAll("[required]")) fields.set(field.name, field.options?.[1].value ?? (field.value || "x"));
    return [button.hasAttribute("formaction") ? button.formAction : button.form.action, `${fields}`];
  });
}

async function crawl(page) {
  const [links, forms] = [new Map([["/", `${root}/`], ["sent", `${root}/letters?q=offset:10`]]), new Map()];
  for (const [kind, url] of links) {
    const response = await follow(page, url);
    if (!response.headers()["content-type"].startsWith("text/html")) continue;
    for (const link of await page.locator("a[href]").evaluateAll((links) => links.map((link) => new URL(link.getAttribute("href"), link.baseURI).href))) {
      // A letter that has been sent has other links than an open one.
      const own = (kind === "sent" && link.includes("/letters/") ? "sent " : "") + shape(new URL(link));
      if (!links.has(own)) links.set(own, link);
    }
    for (const form of await page.evaluate(submits)) forms.set(shape(new URL(form[0])), form);
  }
  return forms;
}

await browse(async (open) => {
  const offered = [];
  for (const token of tokens) {
    const page = await open(root);
    await page.getByLabel("Token").fill(token);
    await press(page, "Sign in");
    offered.push([page, await crawl(page)]);
  }
  // Only now, since they change what there is to find.
  for (const [page, forms] of offered) {
    for (const [address, data] of forms.values()) {
      const response = await page.request.post(address, { data });
      assert.notEqual(response.status(), 403, `${address}: ${await response.text()}`);
    }
  }
  const have = (kind) => offered.map(([, forms]) => forms.has(kind));
  assert.deepEqual(have("/replays?"), [false, true, true, true]);
  assert.deepEqual(have("/causes/ID/merge?"), [false, true, false, true]);
  assert.deepEqual(have("/letters/ID?"), [false, false, false, true]);
}, /status of 401/);
