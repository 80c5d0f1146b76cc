import type { JSX } from "preact";

import { bytes, compact, count, duration, visible } from "../format";
import { Action } from "../parts/action";
import { Badge, Card, Empty, Heading, type Tone } from "../parts/basics";
import { Chart } from "../parts/chart";
import { whyTheyWait } from "../reasons";
import { link } from "../route";
import { useSession } from "../session";
import type { Stats, TaskStats } from "../types";

const MOST_QUEUES = 8;

function Queue({ task, stats }: { task: TaskStats; stats: Stats }) {
  const reason = whyTheyWait(task, stats);
  const state = task.queued > 0 ? "queued" : "waiting";
  const tone = reason.isTrouble ? "failed" : state;
  return (
    <li>
      <a class="amount" href={link("jobs", { task: task.name, state })}>
        <b>{count(task[state])}</b> {state}
      </a>
      <div class="story">
        <div>
          <b>{visible(task.name)}</b> <Badge tone={tone}>{reason.label}</Badge>
        </div>
        <p class="muted">{visible(reason.sentence)}</p>
      </div>
      <div class="pace muted">
        {task.queued > 0 && <span>oldest {duration(task.oldest_wait)}</span>}
        {task.queued > 0 && task.rate > 0 && (
          <span>clear in {duration(task.queued / task.rate)}</span>
        )}
      </div>
      {task.held_by === "paused" && (
        <Action
          label="Resume"
          subject={task.name}
          method="resume"
          params={{ task: task.name }}
          done="Resumed."
        />
      )}
    </li>
  );
}

function Waiting({ stats }: { stats: Stats }) {
  const tasks = stats.tasks
    .filter((task) => task.queued + task.waiting > 0)
    .toSorted((one, other) => other.oldest_wait - one.oldest_wait || other.waiting - one.waiting);
  const more = tasks.length > MOST_QUEUES && <a href={link("tasks")}>All {tasks.length} tasks</a>;
  return (
    <Card title="What waits, and why" aside={more}>
      {tasks.length === 0 ? (
        <Empty title="Nothing is waiting">Jobs start as soon as they come.</Empty>
      ) : (
        <ul class="queues">
          {tasks.slice(0, MOST_QUEUES).map((task) => (
            <Queue key={task.name} task={task} stats={stats} />
          ))}
        </ul>
      )}
    </Card>
  );
}

function Tile(props: { label: string; note: string; value: number; tone: Tone; href: string }) {
  return (
    <a class="card tile" href={props.href}>
      <span class="muted">
        <span class={`dot ${props.tone}`} />
        {props.label}
      </span>
      <span>
        <b>{compact(props.value)}</b> <span class="muted">{props.note}</span>
      </span>
    </a>
  );
}

export function Overview(): JSX.Element {
  const { stats } = useSession();
  const jobs = (state: string) => link("jobs", { state });
  return (
    <>
      <Heading
        title="Overview"
        lead={`Jobmill ${stats.version}, up for ${duration(stats.uptime)}`}
      />
      <Waiting stats={stats} />
      <div class="tiles">
        <Tile
          label="Waiting"
          note="now"
          value={stats.waiting}
          tone="waiting"
          href={jobs("waiting")}
        />
        <Tile label="Queued" note="now" value={stats.queued} tone="queued" href={jobs("queued")} />
        <Tile
          label="Running"
          note="now"
          value={stats.running}
          tone="running"
          href={jobs("running")}
        />
        <Tile
          label="Succeeded"
          note="since start"
          value={stats.succeeded}
          tone="succeeded"
          href={jobs("succeeded")}
        />
        <Tile
          label="Failed"
          note="stored"
          value={stats.stored_failures}
          tone="failed"
          href={link("failures")}
        />
      </div>
      <div class="charts">
        <Chart
          title="Rate"
          format={(rate) => `${compact(rate)}/s`}
          series={[
            { label: "ended", figure: "rate", tone: "succeeded" },
            { label: "failed", figure: "failureRate", tone: "failed" },
          ]}
        />
        <Chart
          title="Backlog"
          format={compact}
          series={[
            { label: "queued", figure: "queued", tone: "queued" },
            { label: "waiting", figure: "waiting", tone: "waiting" },
          ]}
        />
        <Chart
          title="Latency of the slowest task"
          format={duration}
          series={[
            { label: "median", figure: "median", tone: "running" },
            { label: "p99", figure: "p99", tone: "waiting" },
          ]}
        />
        <Chart
          title="Threads"
          format={compact}
          series={[
            { label: "running", figure: "running", tone: "running" },
            { label: "blocked", figure: "blocked", tone: "queued" },
          ]}
        />
        <Chart
          title="Memory"
          format={bytes}
          series={[
            { label: "runners", figure: "runners", tone: "running" },
            { label: "queue", figure: "queue", tone: "queued" },
          ]}
        />
      </div>
    </>
  );
}
