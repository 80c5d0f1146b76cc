// A real daemon, jobmill-web in front of it, and Chromium on its pages.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";

import axe from "axe-core";
import { chromium } from "playwright-core";

const BUILD = process.env.JOBMILL_BUILD ?? path.join(import.meta.dirname, "../../../build");
const DEADLINE = 1000 * Number(process.env.JOBMILL_TEST_DEADLINE ?? 60);

export const PHONE = { width: 375, height: 740 };
export const DESK = { width: 1280, height: 860 };

export function launchBrowser() {
  const found = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" });
  return chromium.launch({ executablePath: found.trim(), args: ["--disable-gpu"] });
}

export async function until(condition) {
  const deadline = Date.now() + DEADLINE;
  for (;;) {
    const value = await condition();
    if (value) return value;
    assert.ok(Date.now() < deadline, `this never held: ${condition}`);
    await pause(20);
  }
}

async function end(child, signal) {
  if (!child || child.exitCode !== null || child.signalCode !== null) return;
  child.kill(signal);
  await once(child, "exit");
}

// Gives its URL. It ends with the test.
export async function startNats(context) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "jobmill-"));
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const server = spawn("nats-server", ["-a", "127.0.0.1", "-p", "-1", "-js", "-sd", folder], {
    env,
  });
  context.after(async () => {
    await end(server, "SIGKILL");
    fs.rmSync(folder, { recursive: true });
  });
  for await (const line of createInterface(server.stderr)) {
    const address = /client connections on (\S+)/.exec(line);
    if (address) return `nats://${address[1]}`;
  }
  throw new Error("nats-server did not start");
}

export class Site {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), "jobmill-"));
  complaints = []; // of the browser's console
  #contexts = [];
  #tokens = 0;
  #daemon;
  #web;

  static async start(browser, settings = {}, files = {}) {
    const site = new Site();
    site.browser = browser;
    fs.mkdirSync(site.file("plugins"), { mode: 0o755 });
    const probes = path.join(BUILD, "test-plugins/probes.so");
    for (const [name, content] of Object.entries(files)) {
      const bytes = content === PROBES ? fs.readFileSync(probes) : content;
      fs.writeFileSync(site.file(`plugins/${name}`), bytes, { mode: 0o644 });
    }
    fs.writeFileSync(site.file("settings.yaml"), JSON.stringify(settings), { mode: 0o644 });
    await site.startDaemon();
    await site.#startWeb();
    return site;
  }

  file(name) {
    return path.join(this.folder, name);
  }

  async startDaemon() {
    const options = [
      ["--config", this.file("settings.yaml")],
      ["--socket", this.file("socket")],
      ["--state-dir", this.file("state")],
      ["--plugin-dir", path.join(BUILD, "plugins")],
      ["--plugin-dir", this.file("plugins")],
    ];
    this.#daemon = spawn(path.join(BUILD, "bin/jobmilld"), options.flat(), { stdio: "ignore" });
    await until(() => this.call("tasks").catch(() => false));
  }

  killDaemon() {
    return end(this.#daemon, "SIGKILL");
  }

  async #startWeb() {
    const options = ["--socket", this.file("socket"), "--listen", "127.0.0.1:0"];
    this.#web = spawn(path.join(BUILD, "bin/jobmill-web"), options);
    const [line] = await once(createInterface(this.#web.stderr), "line");
    this.url = /http:\S+/.exec(line)[0];
  }

  // On the socket, as an operator.
  async call(method, params = {}) {
    const socket = net.connect(this.file("socket"));
    await once(socket, "connect");
    socket.write(JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }) + "\n");
    for await (const line of createInterface(socket)) {
      const { id, result, error } = JSON.parse(line);
      if (id !== 1) continue;
      socket.destroy();
      if (error) throw new Error(error.message);
      return result;
    }
    throw new Error("the daemon closed the connection");
  }

  async submit(task, args = {}, options = {}) {
    return (await this.call("submit", { task, args, ...options })).request_id;
  }

  async finish(task, args, options) {
    const request_id = await this.submit(task, args, options);
    await this.call("wait", { request_id });
    return request_id;
  }

  async stateOf(request_id) {
    return (await this.call("get", { request_id })).state;
  }

  async newPage(options = {}) {
    const context = await this.browser.newContext({ viewport: DESK, ...options });
    this.#contexts.push(context);
    context.setDefaultTimeout(DEADLINE);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.complaints.push(String(error)));
    page.on("console", (message) => {
      if (["error", "warning"].includes(message.type())) this.complaints.push(message.text());
    });
    return page;
  }

  async logIn(token = {}, options = {}) {
    const page = await this.newPage(options);
    const { name = `login-${++this.#tokens}` } = token;
    await this.call("tokens.create", { role: "operator", ...token, name });
    const { code } = await this.call("tokens.login", { name });
    await page.goto(`${this.url}/login?code=${code}`);
    await heading(page, "Overview");
    return page;
  }

  async close() {
    for (const context of this.#contexts) await context.close();
    await end(this.#web, "SIGTERM");
    await end(this.#daemon, "SIGKILL");
    fs.rmSync(this.folder, { recursive: true, maxRetries: 5 });
  }
}

// In place of a file's content: the plugin of tests/plugins/probes.cpp.
export const PROBES = Symbol();

export function heading(page, name) {
  return page.getByRole("heading", { level: 1, name, exact: true }).waitFor();
}

export function shows(page, text) {
  return page.getByText(text).filter({ visible: true }).first().waitFor();
}

export async function visit(page, name) {
  await page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }).click();
  await heading(page, name);
  await page.locator(".loading").first().waitFor({ state: "detached" });
}

export function press(scope, name) {
  return scope.getByRole("button", { name, exact: true }).click();
}

export async function assertUsable(page) {
  if (!(await page.evaluate(() => "axe" in globalThis))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => globalThis.axe.run({ preload: false }));
  const found = violations.map(({ id, nodes }) => [id, nodes[0].html, nodes[0].failureSummary]);
  assert.deepEqual(found, [], page.url());
  const excess = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  assert.ok(excess <= 0, `${page.url()} is too wide by ${excess} pixels`);
}
