// Says in words why a task's jobs wait.
import type { Stats, TaskStats } from "./types";

export interface Reason {
  label: string;
  sentence: string;
  isTrouble: boolean; // it will not pass by itself
}

const REASONS: Record<string, [label: string, sentence: string, isTrouble?: boolean]> = {
  paused: ["Paused", "The task is paused. Its jobs start once it is resumed.", true],
  plugin: ["No plugin", "Its plugin is missing or still starting.", true],
  storage: ["Storage", "The store cannot write, or is behind.", true],
  client: ["Slow caller", "Their caller is not reading its results.", true],
  share: ["Share used", "Their user's share of the queue is used up.", true],
  quarantine: ["Suspected", "They are suspected of a crash, so each runs alone.", true],
  concurrency: ["Concurrency", "As many run as the task's concurrency allows."],
  rate: ["Rate limit", "They start as fast as the task's rate allows."],
  key: ["Key limit", "Their keys are at a limit, or wait for their turn in order."],
  resource: ["Resource", "They wait for their share of a resource that they need."],
  restart: ["Restart", "They cannot run again, so they wait for the next daemon."],
  stopping: ["Stopping", "The daemon is stopping."],
  cluster: ["Cluster", "They wait for a host to take them."],
  max_threads: ["Thread ceiling", "The pool is at its ceiling."],
  cpu: ["Cores", "The jobs of all plugins together fill the cores."],
  memory: ["Memory", "No more of them fit in memory."],
  processes: ["Processes", "No more fit under the limit on processes."],
  descriptors: ["Open files", "No more fit under the limit on open files."],
  throughput: ["Throughput", "More of them at once have stopped finishing more."],
};

export function whyTheyWait(task: TaskStats, stats: Stats): Reason {
  if (!task.held_by) {
    const failure = task.last_error?.replace(/^exception: /, "") ?? "a failure";
    return task.in_backoff > 0
      ? {
          label: "Retrying",
          sentence: `They wait for a retry after ${failure}`,
          isTrouble: false,
        }
      : {
          label: "Not due",
          sentence: "They wait for their time, or for other jobs.",
          isTrouble: false,
        };
  }
  const [label, sentence, isTrouble = false] = REASONS[task.held_by] ?? [task.held_by, ""];
  // The pool speaks of one of its tasks, and knows more of that.
  const pool = stats.pools.find((each) => each.plugin === task.plugin);
  const isPools = ["cpu", "memory", "max_threads", "throughput"].includes(task.held_by);
  const others = stats.tasks.filter((each) => each.plugin === task.plugin && each.queued > 0);
  return {
    label,
    sentence: isPools && pool && others.length === 1 ? pool.why : sentence,
    isTrouble,
  };
}
