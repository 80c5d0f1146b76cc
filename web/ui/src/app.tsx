import { type ComponentChildren, type JSX, render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { visible } from "./format";
import { Brand, Sidebar, Warnings } from "./frame";
import { useHistory } from "./history";
import { refresh, useLive } from "./live";
import { ClusterPage } from "./pages/cluster";
import { Failures } from "./pages/failures";
import { JobPage } from "./pages/job";
import { Jobs } from "./pages/jobs";
import { KeysPage } from "./pages/keys";
import { Overview } from "./pages/overview";
import { Plugins } from "./pages/plugins";
import { Pools } from "./pages/pools";
import { Schedules } from "./pages/schedules";
import { Tasks } from "./pages/tasks";
import { Loading } from "./parts/basics";
import { useRoute } from "./route";
import { SessionContext } from "./session";
import type { Identity, Stats } from "./types";

const PAGES = new Map<string, (props: { query: URLSearchParams }) => JSX.Element>([
  ["jobs", Jobs],
  ["job", JobPage],
  ["failures", Failures],
  ["tasks", Tasks],
  ["keys", KeysPage],
  ["schedules", Schedules],
  ["pools", Pools],
  ["plugins", Plugins],
  ["cluster", ClusterPage],
]);

const TIME_TO_READ = 6000;

function Alone({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <main class="alone card">
      <Brand />
      <h1>{title}</h1>
      {children}
    </main>
  );
}

function LogIn() {
  return (
    <Alone title="Log in">
      <p>A login is an address that works once. An operator gets you one with:</p>
      <pre>jobmill tokens login NAME</pre>
    </Alone>
  );
}

function Pages({ isAway }: { isAway: boolean }) {
  const { page, query } = useRoute();
  const main = useRef<HTMLElement>(null);
  const Page = PAGES.get(page) ?? Overview;
  const place = page + query.get("id");
  const firstPlace = useRef(place);
  // As when a real page loads, the keyboard goes on from the top of the new one.
  useEffect(() => {
    if (place === firstPlace.current) return;
    firstPlace.current = "";
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  return (
    <>
      <button class="skip" onClick={() => main.current?.focus()}>
        Skip to the page
      </button>
      <Sidebar page={PAGES.has(page) ? page : ""} />
      <main ref={main} tabIndex={-1}>
        <Warnings isAway={isAway} />
        <Page query={query} />
      </main>
    </>
  );
}

function App() {
  const me = useLive<Identity>("whoami", {}, 10_000);
  const stats = useLive<Stats>("stats");
  const history = useHistory(stats.result);
  const [news, setNews] = useState<{ text: string; isFailure?: boolean }>();
  const isAway = !!stats.refusal;
  useEffect(() => {
    const timer = setTimeout(() => setNews(undefined), TIME_TO_READ * (news?.isFailure ? 3 : 1));
    return () => clearTimeout(timer);
  }, [news]);
  useEffect(() => {
    if (stats.result && me.refusal) refresh();
  }, [isAway]);

  if (stats.refusal?.needsLogin) return <LogIn />;
  if (!me.result || !stats.result) {
    return (
      <Alone title={isAway ? "The daemon cannot be reached" : "Loading"}>
        {isAway ? <p>This page goes on by itself once it is back.</p> : <Loading />}
      </Alone>
    );
  }
  const report = (text: string, isFailure?: boolean) => setNews({ text, isFailure });
  return (
    <SessionContext.Provider value={{ me: me.result, stats: stats.result, history, report }}>
      <Pages isAway={isAway} />
      <div class="toast" role="status">
        {news && <p class={news.isFailure ? "trouble" : ""}>{visible(news.text)}</p>}
      </div>
    </SessionContext.Provider>
  );
}

render(<App />, document.body.appendChild(document.createElement("div")));
