// Chromium, and the checks that every page must pass.

import assert from "node:assert/strict";
import axe from "axe-core";
import { chromium } from "playwright-core";

const DESK = { width: 1280, height: 800 };
export const PHONE = { width: 375, height: 700 };

/** Gives `work` a way to open pages, and fails if any of them logs an error that `expected` does not match. */
export async function browse(work, expected = /$^/) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium-headless-shell" });
  const errors = [];
  try {
    await work(async (url, options = {}) => {
      const page = await browser.newPage({ viewport: DESK, ...options });
      // On the context, it holds for `page.request` too. It ends before the test's deadline, to say what the page lacks.
      page.context().setDefaultTimeout(240_000);
      page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
      page.on("pageerror", (error) => errors.push(String(error)));
      page.on("dialog", (dialog) => errors.push("a script ran") && dialog.dismiss());
      await page.goto(url);
      return page;
    });
  } finally {
    await browser.close();
  }
  assert.deepEqual(errors.filter((error) => !expected.test(error)), []);
}

/** Follows a link with one request, and returns the response. Those to the API are downloads, which leave the page as it is. */
export async function follow(page, url) {
  const isPage = !new URL(url).pathname.startsWith("/api/");
  // A move within the same page would have no response.
  const response = await (isPage ? page.goto(url.split("#")[0]) : page.request.get(url));
  assert.ok(response.ok(), `${url}: ${response.status()}`);
  return response;
}

/** Clicks the first link or button of this name, and waits for the page that it leads to. */
export async function press(page, name) {
  const control = page.getByRole("link", { name }).or(page.getByRole("button", { name }));
  await Promise.all([page.waitForEvent("load"), control.first().click()]);
}

/** Sends the form twice, as a double click can. The browser shows only the second answer. */
export async function pressTwice(page, name) {
  const button = page.getByRole("button", { name });
  await button.evaluate((button) => {
    const { form } = button;
    const address = button.hasAttribute("formaction") ? button.formAction : form.action;
    return fetch(address, { method: "POST", body: new URLSearchParams(new FormData(form, button)), redirect: "manual" }).then(() => {});
  });
  await press(page, name);
}

/** Waits until the page's text, with single spaces, matches. */
export async function says(page, pattern) {
  const matches = (source) => new RegExp(source).test(document.querySelector("main").innerText.replace(/\s+/g, " "));
  await page.waitForFunction(matches, pattern.source, { polling: 100 }).catch(async (error) => {
    throw new Error(`${page.url()} lacks ${pattern}: ${await page.locator("main").innerText()}`, { cause: error });
  });
}

/** No serious accessibility finding, in the light at a desk or in the dark on a phone, and nothing too wide. */
export async function inspect(page) {
  await page.evaluate(axe.source);
  for (const [colorScheme, viewport] of [["dark", PHONE], ["light", DESK]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    const findings = serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
    assert.deepEqual(findings, [], `${page.url()} (${colorScheme}): ${findings.join("\n")}`);
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    assert.ok(width <= viewport.width, `${page.url()} is ${width} pixels wide`);
    const overflowing = await page.locator(".scroll, nav").evaluateAll((parts) => parts.filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.ariaLabel));
    assert.deepEqual(overflowing, [], `${page.url()} at ${viewport.width} pixels`);
  }
}
