// For scripts/bench. It logs in at the address given, and for each line of input opens that page
// with an empty cache, prints what that took as JSON, and leaves the page open.
import { createInterface } from "node:readline";

import { launchBrowser } from "./site.mjs";

const [login] = process.argv.slice(2);
const browser = await launchBrowser();
const context = await browser.newContext();
await context.request.get(login);
const page = await context.newPage();
const devtools = await context.newCDPSession(page);
await devtools.send("Network.enable");
await devtools.send("Network.setCacheDisabled", { cacheDisabled: true });

function whenShown() {
  const isShown = document.querySelector("nav") && !document.querySelector("main .loading");
  const loads = ["navigation", "resource"].flatMap((type) => performance.getEntriesByType(type));
  const bytes = loads.reduce((sum, load) => sum + load.transferSize, 0);
  return isShown && { time: performance.now() / 1000, bytes };
}

for await (const name of createInterface(process.stdin)) {
  await page.goto("about:blank");
  await page.goto(new URL(`/#/${name}`, login).href, { waitUntil: "commit" });
  console.log(JSON.stringify(await (await page.waitForFunction(whenShown)).jsonValue()));
}
await browser.close();
