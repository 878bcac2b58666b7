// From an alert's link, which is the first click, to a recovery that the consumer confirms.

import { browse, inspect, press, says } from "./browser.js";

await browse(async (open) => {
  const page = await open(process.argv[2]);
  await says(page, /Is it fixed\? No: 20 letters/);
  await press(page, "Replay…");
  await page.getByLabel("Accept the risk").check();
  await press(page, /^Send/);
  await says(page, /Replay \w+ recovered .*20 recovered with a receipt.*Canary .*? 5 5 0 0 Wave 2 .*? 15 15 0 0/);
  await inspect(page);

  await page.goto(process.argv[2]);
  await says(page, /Yes: 20 letters recovered.*Latest replays that name this cause/);
  await press(page, "Alerts");
  await says(page, /New cause in .*delivered oncall/);
  await inspect(page);
});
