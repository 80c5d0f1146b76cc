// The figures since this page was opened, for the charts. The daemon keeps none.
import { useMemo, useRef } from "preact/hooks";

import type { Stats } from "./types";

export interface Sample {
  time: number;
  rate: number;
  failureRate: number;
  queued: number;
  waiting: number;
  // Of the slowest task. Null while none ends.
  median: number | null;
  p99: number | null;
  running: number;
  blocked: number;
  runners: number;
  queue: number;
}

export const SECONDS_KEPT = 900;

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

function sampleOf(stats: Stats): Sample {
  const latencies = stats.tasks.filter((task) => task.rate > 0).map((task) => task.latency);
  const slowest = (part: "p50" | "p99") =>
    latencies.length ? Math.max(...latencies.map((latency) => latency[part])) : null;
  return {
    time: Date.now() / 1000,
    rate: sum(stats.tasks.map((task) => task.rate)),
    failureRate: sum(stats.tasks.map((task) => task.failure_rate)),
    queued: stats.queued,
    waiting: stats.waiting,
    median: slowest("p50"),
    p99: slowest("p99"),
    running: stats.workers.running,
    blocked: stats.workers.blocked,
    runners: sum(stats.pools.map((pool) => pool.memory)),
    queue: stats.queue_bytes,
  };
}

export function useHistory(stats?: Stats): Sample[] {
  const samples = useRef<Sample[]>([]);
  return useMemo(() => {
    if (!stats) return samples.current;
    const latest = sampleOf(stats);
    const recent = samples.current.filter((sample) => sample.time > latest.time - SECONDS_KEPT);
    return (samples.current = [...recent, latest]);
  }, [stats]);
}
