// Each page must come to show its text, and pass the checks of every page: shows.js CONSOLE PATH PATTERN...

import { browse, inspect, says } from "./browser.js";

const [root, ...pairs] = process.argv.slice(2);

await browse(async (open) => {
  while (pairs.length > 0) {
    const [path, pattern] = pairs.splice(0, 2);
    const page = await open(root + path);
    await says(page, new RegExp(pattern));
    await inspect(page);
    await page.close();
  }
});
