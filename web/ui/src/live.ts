// Keeps a method's result fresh for as long as it is shown.
import { useEffect, useState } from "preact/hooks";

import { call, messageOf, Refusal } from "./api";

export interface Live<Result> {
  result?: Result; // the last one, also during an outage
  refusal?: Refusal;
}

// A call that is slow is made seldom, so an open page takes little of the daemon's time.
const REST_FOR_WORK = 20;
const LONGEST_REST = 60_000;

const changes = new EventTarget();

// Has all that is shown asked for again.
export function refresh(): void {
  changes.dispatchEvent(new Event("change"));
}

export function rest(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const over = new AbortController();
    const end = () => {
      clearTimeout(timer);
      over.abort();
      resolve();
    };
    const timer = setTimeout(() => document.hidden || end(), milliseconds);
    changes.addEventListener("change", end, { signal: over.signal });
    signal.addEventListener("abort", end, { signal: over.signal });
    document.addEventListener("visibilitychange", end, { signal: over.signal });
  });
}

// With null for `params` it asks nothing.
export function useLive<Result>(
  method: string,
  params: object | null = {},
  interval = 2000,
): Live<Result> {
  const key = method + JSON.stringify(params);
  const [state, setState] = useState<Live<Result> & { key?: string }>({});
  useEffect(() => {
    if (!params) return;
    const unwanted = new AbortController();
    const { signal } = unwanted;
    let isStale = false;
    changes.addEventListener("change", () => (isStale = true), { signal });
    void (async () => {
      let result: Result | undefined;
      while (!signal.aborted) {
        const start = performance.now();
        let refusal: Refusal | undefined;
        isStale = false;
        try {
          result = await call<Result>(method, params, signal);
        } catch (error) {
          refusal = error instanceof Refusal ? error : new Refusal(messageOf(error), 0);
          if (!refusal.isOutage) result = undefined;
        }
        if (signal.aborted) return;
        setState({ key, result, refusal });
        const earned = refusal ? 0 : REST_FOR_WORK * (performance.now() - start);
        if (!isStale) await rest(Math.max(interval, Math.min(earned, LONGEST_REST)), signal);
      }
    })();
    return () => unwanted.abort();
  }, [key]);
  return state.key === key ? state : {};
}
