import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { compact, count, duration, visible } from "../format";
import { useLive } from "../live";
import { Action } from "../parts/action";
import { Badge, Card, Empty, Heading, Loaded } from "../parts/basics";
import { RunForm } from "../parts/run_form";
import { type Column, Table } from "../parts/table";
import { whyTheyWait } from "../reasons";
import { link } from "../route";
import { may, useSession } from "../session";
import type { Task, TaskStats } from "../types";

type Row = Task & { figures?: TaskStats };

function figure(title: string, show: (figures: TaskStats) => string): Column<Row> {
  return { title, kind: "minor number", cell: (row) => row.figures && show(row.figures) };
}

export function Tasks(): JSX.Element {
  const { me, stats } = useSession();
  const listing = useLive<{ tasks: Task[] }>("tasks");
  const [chosen, choose] = useState<Task>();
  const canRun = (task: Task) => task.granted !== false && may(me, "submit");

  function status({ paused, figures, only_crashes, outdated }: Row) {
    if (only_crashes) return <Badge tone="failed">Every job crashes</Badge>;
    if (paused) return <Badge tone="failed">Paused</Badge>;
    if (outdated) return <Badge tone="queued">An older build serves</Badge>;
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
