// The parts of the daemon's replies that the dashboard shows. /openapi.json has them all.

export const STATES = ["waiting", "queued", "running", "succeeded", "failed", "cancelled"] as const;
export type State = (typeof STATES)[number];

export interface Identity {
  user: string;
  role: "client" | "viewer" | "support" | "operator";
  token?: string;
  methods: string[];
  tasks?: string[];
}

export interface Failure {
  kind: string;
  message: string;
  hint?: string;
  backtrace?: string;
}

export interface Attempt extends Failure {
  attempt: number;
  started_at?: string;
  finished_at?: string;
}

export interface Headcount {
  count: number;
  unfinished: number;
  succeeded: number;
  failed: number;
  cancelled: number;
}

export interface Job {
  request_id: string;
  task: string;
  state: State;
  attempts: number;
  user: string;
  durable: boolean;
  created_at: string;
  args?: unknown;
  value?: unknown;
  error?: Failure;
  errors?: Attempt[];
  progress?: { fraction: number; note: string };
  due_at?: string;
  started_at?: string;
  finished_at?: string;
  tag?: string;
  key?: string;
  priority?: number;
  retries?: number;
  timeout?: number;
  host?: string;
  schedule?: string;
  waiting_for?: string;
  parent?: string;
  children?: Headcount;
  after?: string[];
  after_finished?: string[];
  callbacks?: string[];
}

export interface Page {
  jobs: Job[];
  cursor: string | null;
}

export type Counts = Record<State | "in_backoff" | "stored_failures", number>;

export interface TaskStats extends Counts {
  name: string;
  plugin: string | null;
  rate: number;
  failure_rate: number;
  latency: { p50: number; p90: number; p99: number };
  oldest_wait: number;
  last_error: string | null;
  held_by: string | null;
}

export interface Pool {
  plugin: string;
  pid: number;
  threads: number;
  running: number;
  blocked: number;
  idle: number;
  memory: number;
  last_change: string;
  why: string;
}

export interface Cluster {
  connected: boolean;
  backlog: number;
  outstanding: number;
  running: number;
  host: string;
  hosts: { name: string; attempts: number; heard_at: string }[];
  error?: string;
}

export interface Stats extends Counts {
  version: string;
  uptime: number;
  threads: number;
  queue_bytes: number;
  workers: { running: number; blocked: number; idle: number };
  store: { ok: boolean; bytes: number; error?: string };
  resources: { name: string; total: number; in_use: number; configured: boolean }[];
  pools: Pool[];
  tasks: TaskStats[];
  cluster?: Cluster;
  restart?: { state: string; waiting_for: number; error?: string };
}

export interface Parameter {
  name: string;
  type?: string;
  required?: boolean;
  default?: unknown;
}

export interface Task {
  name: string;
  description: string;
  plugin: string;
  granted?: boolean;
  paused?: boolean;
  parameters?: Parameter[];
  only_crashes?: number;
  outdated?: boolean;
}

export interface Keys {
  keys: { key: string; task: string; user: string; jobs: number; held: boolean }[];
  count: number;
  sampled: boolean;
}

export interface Plugin {
  name: string;
  pid: number | null;
  tasks: string[];
  build?: string;
  path?: string;
  error?: string;
}

export interface Schedule {
  name: string;
  user?: string;
  cron: string;
  timezone: string;
  task: string;
  next_at: string;
  last_at: string | null;
  last_request_id: string | null;
  running: boolean;
}

export type Filter = Record<string, string | string[]>;
