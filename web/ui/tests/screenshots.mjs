// Puts a shop's day on a daemon, and takes a picture of each page.
// Usage: node tests/screenshots.mjs FOLDER
import { setTimeout as pause } from "node:timers/promises";

import { DESK, launchBrowser, PHONE, Site, visit } from "./site.mjs";

const SHOP = `
import random, time
import jobmill

@jobmill.task(concurrency=3)
def resize_photo(path, width):
    "Makes the thumbnails of a product's photo"
    time.sleep(random.uniform(0.1, 0.5))

@jobmill.task(rate="4/s")
def send_receipt(order):
    "Mails a receipt"
    if order % 41 == 0:
        raise jobmill.PermanentError(f"order {order} has no address")

@jobmill.task(retries=2, backoff={"initial": 12, "max": 12})
def call_webhook(url):
    "Tells a partner of an order"
    raise ConnectionError(f"{url} answered 503")

@jobmill.task
def import_catalogue(rows):
    "Reads a supplier's catalogue"
    for row in range(0, rows, 250):
        jobmill.job.progress(row / rows, f"row {row} of {rows}")
        yield f"imported rows {row} to {row + 249}\\n"
        time.sleep(2)

@jobmill.task
def rebuild_index():
    "Rebuilds the search index"
`;
const SECONDS = 60;

const [folder] = process.argv.slice(2);
const browser = await launchBrowser();
const site = await Site.start(browser, {}, { "shop.py": SHOP });
await site.call("pause", { task: "rebuild_index" });
await site.call("schedules.set", { name: "nightly", cron: "30 2 * * *", task: "rebuild_index" });
await site.submit("rebuild_index");
const importing = await site.submit("import_catalogue", { rows: 20000 }, { tag: "supplier-7" });

const token = { user: process.geteuid() };
const views = {
  light: await site.logIn({ ...token, name: "operations" }, { viewport: { ...DESK, height: 976 } }),
  dark: await site.logIn(token, { viewport: DESK, colorScheme: "dark" }),
  phone: await site.logIn(token, { viewport: PHONE }),
};
for (let second = 0, order = 1000; second < SECONDS; second++) {
  const orders = Math.round(6 + 5 * Math.sin(second / 6));
  for (const last = order + orders; order < last; order++) {
    await site.submit("send_receipt", { order }, { key: `customer-${order % 7}` });
    for (const width of [320, 960])
      await site.submit("resize_photo", { path: `photos/${order}.jpg`, width });
  }
  if (second % 5 === 0)
    await site.submit("call_webhook", { url: `https://partner.example/orders/${order}` });
  await pause(1000);
}

const PAGES = ["Overview", "Failures", "Tasks", "Keys", "Schedules", "Pools", "Plugins", "Jobs"];
for (const [view, page] of Object.entries(views)) {
  const shoot = (name) => page.screenshot({ path: `${folder}/${view}-${name.toLowerCase()}.png` });
  for (const name of PAGES) {
    await visit(page, name);
    await shoot(name);
  }
  await page.goto(`${site.url}/#/job?id=${importing}`);
  await page.getByText("imported rows").waitFor();
  await shoot("job");
}
await site.close();
await browser.close();
