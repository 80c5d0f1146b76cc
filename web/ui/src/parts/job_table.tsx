import type { JSX } from "preact";

import { brief, duration, firstLine, secondsBetween, visible } from "../format";
import { linkToJob } from "../route";
import type { Job } from "../types";
import { Badge, Progress, Time } from "./basics";
import { Table } from "./table";

export function runningTime(job: Job): string {
  const hasLength = job.started_at && (job.finished_at || job.state === "running");
  return hasLength ? duration(Math.max(secondsBetween(job.started_at!, job.finished_at), 0)) : "";
}

function Summary({ job }: { job: Job }) {
  if (job.error) return <span class="line error">{visible(firstLine(job.error.message))}</span>;
  if (job.state === "running" && job.progress) {
    return (
      <span class="line">
        <Progress fraction={job.progress.fraction} /> {visible(job.progress.note)}
      </span>
    );
  }
  return <code class="line muted">{visible(brief(job.args))}</code>;
}

export function JobTable({ label, jobs }: { label: string; jobs: Job[] }): JSX.Element {
  return (
    <Table
      label={label}
      rows={jobs}
      keyOf={(job) => JSON.stringify([job.user, job.request_id])}
      columns={[
        {
          title: "Job",
          kind: "wide",
          cell: (job) => (
            <>
              <a class="line" href={linkToJob(job.request_id, job.user)}>
                <b>{visible(job.task)}</b> <code class="muted">{visible(job.request_id)}</code>
              </a>
              <Summary job={job} />
            </>
          ),
        },
        { title: "User", kind: "minor", cell: (job) => visible(job.user) },
        { title: "Attempts", kind: "minor number", cell: (job) => job.attempts },
        { title: "Ran", kind: "minor number", cell: runningTime },
        { title: "Created", kind: "minor number", cell: (job) => <Time at={job.created_at} /> },
        { title: "State", cell: (job) => <Badge tone={job.state} /> },
      ]}
    />
  );
}
