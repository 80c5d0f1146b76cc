import assert from "node:assert/strict";
import fs from "node:fs";
import { after, test } from "node:test";

import {
  assertUsable,
  DESK,
  heading,
  launchBrowser,
  PHONE,
  press,
  PROBES,
  shows,
  Site,
  startNats,
  until,
  visit,
} from "./site.mjs";

const PAGES = ["Jobs", "Failures", "Tasks", "Keys", "Schedules", "Pools", "Plugins", "Cluster"];
const MARKUP = `<img src=x onerror="alert(1)"></td><script>alert(2)</script>`;

const FAMILY = `
import jobmill

@jobmill.task
def family():
    jobmill.job.spawn("echo", "a child")
    return "a parent's value"
`;

const browser = await launchBrowser();
after(() => browser.close());

// The test fails if the console complains, unless `expected` matches the complaint.
function scene(name, { settings, files, expected = /^$/ }, body) {
  test(name, async (context) => {
    const site = await Site.start(browser, settings, { "probes.so": PROBES, ...files });
    context.after(() => site.close());
    await body(site);
    assert.deepEqual(
      site.complaints.filter((text) => !expected.test(text)),
      [],
    );
  });
}

async function openJob(page, id) {
  await visit(page, "Jobs");
  await page.getByLabel("Job id").fill(id);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Details" }).waitFor();
}

const buttonsIn = (page) => page.getByRole("main").getByRole("button").allInnerTexts();

scene("every page has an empty state", {}, async (site) => {
  const page = await site.logIn();
  await shows(page, "Nothing is waiting");
  await assertUsable(page);
  for (const [name, text] of [
    ["Jobs", "No jobs yet"],
    ["Failures", "No failures"],
    ["Keys", "No key has"],
    ["Schedules", "No schedules"],
    ["Cluster", "cluster"],
  ]) {
    await visit(page, name);
    await page.locator(".empty").getByText(text).first().waitFor();
    await assertUsable(page);
  }
});

const CROWDED = {
  settings: { commands: { marked: { argv: ["true"], description: MARKUP } } },
  files: { "<b>broken.so": "no library" },
};

scene("markup stays text, in both themes and on a phone", CROWDED, async (site) => {
  const labels = { tag: MARKUP, key: MARKUP };
  await site.finish("fail", { message: MARKUP }, { ...labels, request_id: MARKUP });
  const args = { say: MARKUP, note: MARKUP, gate: site.file("never"), [MARKUP]: "x".repeat(900) };
  const running = await site.submit("hold", args, labels);
  await site.submit(
    "fail",
    { message: MARKUP },
    { retries: 3, backoff: { initial: 3600, max: 3600 } },
  );
  await site.call("schedules.set", { name: MARKUP, cron: "@yearly", task: "echo" });

  for (const [viewport, colorScheme] of [
    [DESK, "light"],
    [PHONE, "dark"],
  ]) {
    const page = await site.logIn({}, { viewport, colorScheme });
    const check = async (hasMarkup) => {
      if (hasMarkup) await shows(page, MARKUP);
      assert.equal(await page.locator("main img, main script").count(), 0);
      await assertUsable(page);
    };
    await check(true);
    for (const name of PAGES) {
      await visit(page, name);
      await check(!["Pools", "Plugins", "Cluster"].includes(name));
    }
    for (const id of [MARKUP, running]) {
      await openJob(page, id);
      await check(true);
    }
  }
});

scene("the overview says why work waits, and follows it", {}, async (site) => {
  const page = await site.logIn();
  await visit(page, "Tasks");
  await press(page, "Pause echo");
  await shows(page, "Paused.");
  const id = await site.submit("echo");
  await visit(page, "Overview");
  await shows(page, "The task is paused");
  await until(async () => (await page.locator(".charts canvas").count()) === 5);
  await assertUsable(page);
  await press(page, "Resume echo");
  await shows(page, "Nothing is waiting");
  await until(async () => (await site.stateOf(id)) === "succeeded");
});

scene("the filter is in the address, and bulk actions count first", {}, async (site) => {
  for (const tag of ["a", "a", "b"]) await site.submit("echo", {}, { tag, delay: 3600 });
  const page = await site.logIn();
  const countOf = async (state) => (await site.call("list", { state })).jobs.length;
  await visit(page, "Jobs");
  await page.getByLabel("Tag").fill("a");
  await page.keyboard.press("Enter");
  await page.waitForURL(/tag=a/);
  await page.reload();
  await until(async () => (await page.locator("tbody tr").count()) === 2);

  await press(page, "Cancel all");
  await shows(page, "This reaches 2 jobs");
  await assertUsable(page);
  assert.equal(await countOf("cancelled"), 0);
  await press(page, "Cancel 2 jobs");
  await shows(page, "Cancelled 2 jobs");

  await press(page, "Delete all");
  await press(page, "Delete 2 jobs");
  await shows(page, "No job matches");
  assert.equal(await countOf("waiting"), 1);
});

scene("failures are grouped by cause, and retried together", {}, async (site) => {
  const messages = ["no order 1041", "no order 77", "the disk is full"];
  for (const message of messages) await site.finish("fail", { message, attempts: 1 });
  const page = await site.logIn();
  await visit(page, "Failures");
  const causes = await page.getByRole("main").getByRole("listitem").allInnerTexts();
  assert.equal(causes.length, 2);
  assert.match(causes[0], /^2\s+failed\s+no order 77/);
  await press(page, "Retry all of fail, exception");
  await press(page, "Retry 3 jobs");
  await shows(page, "Retried 3 jobs");
});

scene("a job shows its run as it goes, and its history", {}, async (site) => {
  const page = await site.logIn();
  const crashed = await site.finish(
    "fail",
    { how: "segfault" },
    { retries: 1, backoff: { initial: 0 } },
  );
  const args = { say: "a first line", note: "half way", gate: site.file("gate") };
  const id = await site.submit("hold", args, { after_finished: [crashed], delay: 3600 });
  await openJob(page, id);
  await press(page, "Start now");
  await page.getByLabel("Output").getByText("a first line").waitFor();
  await shows(page, "50%");
  fs.writeFileSync(site.file("gate"), "");
  await page.getByLabel("Value").getByText("pid").waitFor();

  await page.getByRole("link", { name: crashed }).click();
  await page.getByLabel("Backtrace").getByText("write_through_null").waitFor();
  await page.getByRole("group", { name: "Attempts that did not succeed" }).waitFor();
  await assertUsable(page);
});

scene("a job leads to its children and back", { files: { "family.py": FAMILY } }, async (site) => {
  const parent = await site.finish("family");
  const page = await site.logIn();
  await openJob(page, parent);
  await page.getByRole("group", { name: "Children" }).getByRole("link").click();
  await heading(page, "echo");
  await page.getByRole("link", { name: parent, exact: true }).click();
  await shows(page, "a parent's value");
});

scene("a task is run with the keyboard alone", {}, async (site) => {
  const page = await site.logIn({ role: "client", tasks: ["echo"] });
  const tabTo = async (name) => {
    await until(async () => {
      await page.keyboard.press("Tab");
      const focused = () => document.activeElement.ariaLabel ?? document.activeElement.innerText;
      return (await page.evaluate(focused)) === name;
    });
    await page.keyboard.press("Enter");
  };
  await tabTo("Tasks");
  await tabTo("Run echo");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.type('{"n": [9007199254740993]');
  await tabTo("Submit");
  await shows(page, "The arguments are not JSON");
  await assertUsable(page);
  await page.getByLabel("Arguments").press("End");
  await page.keyboard.type("}");
  await tabTo("Submit");
  await page.getByLabel("Value").getByText("9007199254740993").waitFor();
});

const TYPED = `
import jobmill

@jobmill.task
def typed(name: str, data: bytes, sizes: list[int], is_loud: bool = False, level: int = 3):
    return f"{name} {data!r} {sizes} {is_loud} {level}"
`;

scene("the form has a field for each parameter", { files: { "typed.py": TYPED } }, async (site) => {
  const page = await site.logIn();
  await visit(page, "Tasks");
  await press(page, "Run typed");
  await page.getByLabel("name (string)").fill("12");
  const file = { name: "data.bin", mimeType: "text/plain", buffer: Buffer.from([255, 0]) };
  await page.getByLabel("data (bytes)").setInputFiles(file);
  await page.getByLabel("sizes (array)").fill("[1,");
  await page.getByLabel("is_loud (boolean, optional)").selectOption("true");
  assert.equal(await page.getByLabel("level").getAttribute("placeholder"), "3");
  await press(page, "Submit");
  await shows(page, "sizes is not JSON");
  await assertUsable(page);
  await page.getByLabel("sizes (array)").fill("[1, 2]");
  await press(page, "Submit");
  await shows(page, String.raw`12 b'\\xff\\x00' [1, 2] True 3`);
});

scene("each role sees only what it may do", {}, async (site) => {
  const failed = await site.finish("fail");
  const { user } = await site.call("get", { request_id: failed });
  for (const [role, onJob, onTasks] of [
    ["viewer", [], false],
    ["support", ["Retry"], false],
    ["operator", ["Retry", "Delete"], true],
  ]) {
    const page = await site.logIn({ role });
    await page.goto(`${site.url}/#/job?${new URLSearchParams({ id: failed, user })}`);
    await shows(page, "it broke");
    assert.deepEqual(await buttonsIn(page), onJob);
    await visit(page, "Tasks");
    assert.equal((await buttonsIn(page)).length > 0, onTasks);
  }
  const page = await site.logIn({ role: "client", tasks: ["echo"] });
  for (const name of PAGES) await visit(page, name);
  await visit(page, "Jobs");
  await shows(page, "No jobs yet");
});

scene("plugins, pools and schedules", { files: { "broken.so": "no library" } }, async (site) => {
  await site.call("schedules.set", { name: "nightly", cron: "@yearly", task: "echo" });
  const page = await site.logIn();
  await visit(page, "Plugins");
  await page.getByRole("row", { name: /broken.*Not loaded/ }).waitFor();
  await visit(page, "Pools");
  await shows(page, "probes");
  await visit(page, "Schedules");
  await press(page, "Run now nightly");
  await until(async () => (await site.call("list", { state: "succeeded" })).jobs.length === 1);
});

test("the cluster's hosts", async (context) => {
  const cluster = { url: await startNats(context), tasks: ["echo"] };
  const site = await Site.start(browser, { cluster });
  context.after(() => site.close());
  await site.finish("echo", {}, { cluster: true });
  const page = await site.logIn();
  await visit(page, "Cluster");
  const { host } = (await site.call("stats")).cluster;
  await page.getByRole("group", { name: "Hosts" }).getByText(host).waitFor();
  await shows(page, "Connected");
  await assertUsable(page);
  assert.deepEqual(site.complaints, []);
});

scene("it recovers from a restart by itself", { expected: /status of 503/ }, async (site) => {
  const page = await site.logIn();
  await visit(page, "Jobs");
  await site.killDaemon();
  await shows(page, "The daemon cannot be reached");
  await assertUsable(page);
  await site.startDaemon();
  await shows(page, await site.submit("echo"));
  await page.getByText("cannot be reached").waitFor({ state: "detached" });
});

scene("with no login it says how to get one", { expected: /status of 401/ }, async (site) => {
  const page = await site.logIn();
  await press(page, "Log out");
  await shows(page, "jobmill tokens login");
  await assertUsable(page);
});
