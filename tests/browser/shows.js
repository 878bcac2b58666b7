// Each page must come to show its text, and pass the checks of every page. Each line on stdin is `[URL, PATTERN]`.

import { createInterface } from "node:readline";
import { browse, inspect, says } from "./browser.js";

await browse(async (open) => {
  for await (const line of createInterface(process.stdin)) {
    const [url, pattern] = JSON.parse(line);
    const page = await open(url);
    await says(page, new RegExp(pattern));
    await inspect(page);
    await page.close();
    console.log("shown");
  }
});
