// What stands around every page: the navigation, and the warnings about the daemon as a whole.
import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

import { logOut, messageOf } from "./api";
import { compact, counted, visible } from "./format";
import { refresh } from "./live";
import { Icon, type IconName } from "./parts/icons";
import { link } from "./route";
import { useSession } from "./session";

const PAGES: [IconName, string][] = [
  ["overview", "Overview"],
  ["jobs", "Jobs"],
  ["failures", "Failures"],
  ["tasks", "Tasks"],
  ["keys", "Keys"],
  ["schedules", "Schedules"],
  ["pools", "Pools"],
  ["plugins", "Plugins"],
  ["cluster", "Cluster"],
];

export function Brand(): JSX.Element {
  return (
    <span class="brand">
      <img src="/icon.svg" alt="" width={26} height={26} /> Jobmill
    </span>
  );
}

function Theme() {
  const [theme, setTheme] = useState(() => localStorage.getItem("theme") ?? "auto");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem("theme", theme);
    refresh(); // for the charts
  }, [theme]);
  return (
    <select
      aria-label="Theme"
      value={theme}
      onChange={(event) => setTheme(event.currentTarget.value)}
    >
      <option value="auto">Auto</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}

export function Sidebar({ page }: { page: string }): JSX.Element {
  const { me, stats, report } = useSession();
  const current = page === "job" ? "jobs" : page || "overview";
  const leave = () => logOut().then(refresh, (error) => report(messageOf(error), true));
  return (
    <header class="sidebar">
      <Brand />
      <nav aria-label="Pages">
        {PAGES.map(([name, label]) => (
          <a key={name} href={link(name)} aria-current={name === current ? "page" : undefined}>
            <Icon name={name} />
            {label}
            {name === "failures" && stats.stored_failures > 0 && (
              <span class="badge failed">{compact(stats.stored_failures)}</span>
            )}
          </a>
        ))}
      </nav>
      <div class="account">
        <p>
          <b class="line">{visible(me.token ?? me.user)}</b>
          <span class="muted">{me.role}</span>
        </p>
        <Theme />
        <button onClick={() => void leave()}>Log out</button>
      </div>
    </header>
  );
}

export function Warnings({ isAway }: { isAway: boolean }): JSX.Element {
  const { store, restart, cluster } = useSession().stats;
  const warnings = [
    isAway &&
      "The daemon cannot be reached. This is what was last known, and it goes on by itself.",
    !store.ok && `The store cannot write: ${store.error}`,
    restart?.state === "waiting" && `A restart waits for ${counted(restart.waiting_for, "job")}.`,
    restart?.error && `A restart was abandoned: ${restart.error}`,
    cluster?.error && `The cluster: ${cluster.error}`,
  ];
  return (
    <div class="warnings" role="alert">
      {warnings.map(
        (text) =>
          text && (
            <p key={text} class="notice trouble">
              {visible(text)}
            </p>
          ),
      )}
    </div>
  );
}
