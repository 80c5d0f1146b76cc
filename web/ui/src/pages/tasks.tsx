import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { call, messageOf, parseJson } from "../api";
import { compact, count, duration, visible } from "../format";
import { useLive } from "../live";
import { Action } from "../parts/action";
import { Badge, Card, Empty, Heading, Loaded } from "../parts/basics";
import { Dialog } from "../parts/dialog";
import { type Column, Table } from "../parts/table";
import { whyTheyWait } from "../reasons";
import { link, linkToJob } from "../route";
import { may, useSession } from "../session";
import type { Task, TaskStats } from "../types";

type Row = Task & { figures?: TaskStats };

function argumentsIn(text: string): unknown {
  try {
    return parseJson(text.trim() || "{}");
  } catch (error) {
    throw new Error(`The arguments are not JSON: ${messageOf(error)}`, { cause: error });
  }
}

function RunForm({ task, onClose }: { task: Task; onClose: () => void }) {
  const { me } = useSession();
  async function submit(form: FormData) {
    const { args = "", tag, ...numbers } = Object.fromEntries(form) as Record<string, string>;
    const given = Object.entries(numbers).filter(([, text]) => text);
    const { request_id } = await call<{ request_id: string }>("submit", {
      task: task.name,
      args: argumentsIn(args),
      tag: tag || undefined,
      ...Object.fromEntries(given.map(([name, text]) => [name, Number(text)])),
    });
    location.hash = linkToJob(request_id, me.user);
  }
  return (
    <Dialog title={`Run ${task.name}`} verb="Submit" act={submit} onClose={onClose}>
      {task.description && <p class="muted">{visible(task.description)}</p>}
      <label>
        Arguments, as JSON
        <textarea name="args" rows={6} placeholder="{}" spellcheck={false} />
      </label>
      <div class="fields">
        <label>
          Tag
          <input name="tag" />
        </label>
        <label>
          Priority
          <input name="priority" type="number" />
        </label>
        <label>
          Retries
          <input name="retries" type="number" min={0} />
        </label>
        <label>
          Delay, in seconds
          <input name="delay" type="number" min={0} step="any" />
        </label>
      </div>
    </Dialog>
  );
}

function figure(title: string, show: (figures: TaskStats) => string): Column<Row> {
  return { title, kind: "minor number", cell: (row) => row.figures && show(row.figures) };
}

export function Tasks(): JSX.Element {
  const { me, stats } = useSession();
  const listing = useLive<{ tasks: Task[] }>("tasks");
  const [chosen, choose] = useState<Task>();
  const canRun = (task: Task) => task.granted !== false && may(me, "submit");

  function status({ paused, figures }: Row) {
    if (paused) return <Badge tone="failed">Paused</Badge>;
    return figures?.held_by && <Badge tone="queued">{whyTheyWait(figures, stats).label}</Badge>;
  }

  function buttons(task: Row) {
    const [label, method, done] = task.paused
      ? ["Resume", "resume", "Resumed."]
      : ["Pause", "pause", "Paused."];
    return (
      <>
        <Action
          label={label}
          subject={task.name}
          method={method}
          params={{ task: task.name }}
          done={done}
        />
        {canRun(task) && (
          <button aria-label={`Run ${task.name}`} onClick={() => choose(task)}>
            Run
          </button>
        )}
      </>
    );
  }

  const table = (tasks: Task[]) => (
    <Table<Row>
      label="Tasks"
      rows={tasks.map((task) => ({
        ...task,
        figures: stats.tasks.find((each) => each.name === task.name),
      }))}
      keyOf={(task) => task.name}
      columns={[
        {
          title: "Task",
          kind: "wide",
          cell: (task) => (
            <>
              <span class="wrapped">
                <a href={link("jobs", { task: task.name })}>
                  <b>{visible(task.name)}</b>
                </a>{" "}
                {status(task)}
              </span>
              <span class="line muted">{visible(task.description || task.plugin)}</span>
            </>
          ),
        },
        figure("Queued", (figures) => count(figures.queued)),
        figure("Running", (figures) => count(figures.running)),
        figure("Failed", (figures) => count(figures.stored_failures)),
        figure("Rate", (figures) => `${compact(figures.rate)}/s`),
        figure("Median", (figures) => (figures.rate > 0 ? duration(figures.latency.p50) : "–")),
        tasks.some(canRun) && { title: "Actions", kind: "buttons", cell: buttons },
      ]}
    />
  );

  return (
    <>
      <Heading title="Tasks" lead="The kinds of work that plugins and commands offer" />
      <Card>
        <Loaded live={listing}>
          {({ tasks }) =>
            tasks.length > 0 ? (
              table(tasks)
            ) : (
              <Empty title="No tasks">You have not been granted any.</Empty>
            )
          }
        </Loaded>
      </Card>
      {chosen && <RunForm task={chosen} onClose={() => choose(undefined)} />}
    </>
  );
}
