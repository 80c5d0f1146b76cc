import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { call } from "../api";
import { count, duration, secondsBetween, visible } from "../format";
import { useLive } from "../live";
import { Action } from "../parts/action";
import { Badge, Card, Facts, Heading, Loaded, Progress, Text, Time } from "../parts/basics";
import { Dialog } from "../parts/dialog";
import { JobTable, runningTime } from "../parts/job_table";
import { Output } from "../parts/output";
import { Table } from "../parts/table";
import { whyTheyWait } from "../reasons";
import { link, linkToJob } from "../route";
import { may, maySteer, useSession } from "../session";
import type { Attempt, Job, Page, Stats } from "../types";

const MOST_RELATIVES = 20;

function Buttons({ job }: { job: Job }) {
  const { me, report } = useSession();
  const [asksToDelete, setAsksToDelete] = useState(false);
  const name = { request_id: job.request_id, user: job.user };
  const shared = { params: name, owner: job.user };
  async function remove() {
    await call("delete", name);
    report("Deleted.");
    location.hash = link("jobs");
  }
  return (
    <>
      {job.state === "waiting" && job.due_at && maySteer(me, job.task) && (
        <Action
          {...shared}
          label="Start now"
          method="update"
          params={{ ...name, delay: 0 }}
          done="It is due now."
        />
      )}
      {!job.finished_at && <Action {...shared} label="Cancel" method="cancel" done="Cancelled." />}
      {job.finished_at && job.state !== "succeeded" && maySteer(me, job.task) && (
        <Action {...shared} label="Retry" method="retry" done="It is queued again." />
      )}
      {job.finished_at && may(me, "delete", job.user) && (
        <button onClick={() => setAsksToDelete(true)}>Delete</button>
      )}
      {asksToDelete && (
        <Dialog
          title="Delete this job"
          verb="Delete"
          isDestructive
          act={remove}
          onClose={() => setAsksToDelete(false)}
        >
          <p>Its record and its output go for good.</p>
        </Dialog>
      )}
    </>
  );
}

function whyItWaits(job: Job, stats: Stats): string | undefined {
  const task = stats.tasks.find((each) => each.name === job.task);
  if (job.state === "queued" && task?.held_by) return whyTheyWait(task, stats).sentence;
  if (job.state !== "waiting") return;
  if (job.waiting_for)
    return `It waits for ${job.waiting_for === "room" ? "room in the queue" : "its children"}.`;
  if (job.due_at && secondsBetween(job.due_at) < 0)
    return job.attempts ? "It waits for a retry." : "It is not due yet.";
  return job.after || job.after_finished ? "It waits for its prerequisites." : undefined;
}

function Details({ job }: { job: Job }) {
  const time = (at?: string) => at && <Time at={at} />;
  const alike = (name: "task" | "tag" | "key" | "user") =>
    job[name] && <a href={link("jobs", { [name]: job[name] })}>{visible(job[name])}</a>;
  const jobs = (ids: string[] = []) =>
    ids.length > 0 && (
      <>
        {ids.slice(0, MOST_RELATIVES).map((id) => (
          <a key={id} class="line" href={linkToJob(id, job.user)}>
            <code>{visible(id)}</code>
          </a>
        ))}
        {ids.length > MOST_RELATIVES && `and ${count(ids.length - MOST_RELATIVES)} more`}
      </>
    );
  return (
    <Card title="Details">
      <Facts
        facts={{
          Task: alike("task"),
          User: alike("user"),
          Tag: alike("tag"),
          Key: alike("key"),
          Kind: job.durable ? "Durable" : "Attached",
          Attempts: job.attempts,
          Retries: job.retries,
          Priority: job.priority,
          Timeout: job.timeout && duration(job.timeout),
          Schedule: visible(job.schedule ?? ""),
          Host: visible(job.host ?? ""),
          Created: time(job.created_at),
          Due: time(job.finished_at ? undefined : job.due_at),
          Started: time(job.started_at),
          Finished: time(job.finished_at),
          Ran: runningTime(job),
          Parent: jobs(job.parent ? [job.parent] : []),
          Prerequisites: jobs([...(job.after ?? []), ...(job.after_finished ?? [])]),
          Callbacks: jobs(job.callbacks),
        }}
      />
    </Card>
  );
}

function Attempts({ attempts }: { attempts: Attempt[] }) {
  const length = ({ started_at, finished_at }: Attempt) =>
    started_at && finished_at && duration(secondsBetween(started_at, finished_at));
  return (
    <Card title="Attempts that did not succeed">
      <Table
        label="Attempts that did not succeed"
        rows={attempts.toReversed()}
        keyOf={(each) => String(each.attempt)}
        columns={[
          { title: "Attempt", cell: (each) => each.attempt },
          {
            title: "Kind",
            kind: "minor",
            cell: (each) => <Badge tone="failed">{each.kind}</Badge>,
          },
          {
            title: "Message",
            kind: "wide",
            cell: (each) => <code class="wrapped">{visible(each.message)}</code>,
          },
          { title: "Ran", kind: "minor number", cell: length },
          { title: "Ended", kind: "number", cell: (each) => <Time at={each.finished_at} /> },
        ]}
      />
    </Card>
  );
}

function Children({ job }: { job: Job }) {
  const filter = { parent: job.request_id, user: job.user };
  const { count: all, unfinished, succeeded, failed } = job.children!;
  // A search for more than there are would go through all the older jobs too.
  const limit = Math.min(all, MOST_RELATIVES);
  const page = useLive<Page>("list", { ...filter, since: job.created_at, limit });
  const ended = `${count(succeeded)} succeeded, ${count(failed)} failed`;
  const summary = `${ended}, ${count(unfinished)} to go`;
  return (
    <Card title="Children" aside={<a href={link("jobs", filter)}>{summary}</a>}>
      <Loaded live={page}>{({ jobs }) => <JobTable label="Children" jobs={jobs} />}</Loaded>
    </Card>
  );
}

function Json({ title, value }: { title: string; value: unknown }) {
  return (
    <Card title={title}>
      <Text label={title} text={JSON.stringify(value, null, 2)} />
    </Card>
  );
}

function Record({ job }: { job: Job }) {
  const { stats } = useSession();
  const why = whyItWaits(job, stats);
  const lead = (
    <>
      <Badge tone={job.state} /> <code>{visible(job.request_id)}</code>
    </>
  );
  return (
    <>
      <Heading title={job.task} lead={lead}>
        <Buttons job={job} />
      </Heading>
      <div class="columns">
        <div>
          {why && <p class="notice">{visible(why)}</p>}
          {job.progress && job.state !== "succeeded" && (
            <Card title="Progress" aside={`${Math.round(100 * job.progress.fraction)}%`}>
              <p class="body">
                <Progress fraction={job.progress.fraction} /> {visible(job.progress.note)}
              </p>
            </Card>
          )}
          {job.error && (
            <Card title="Error" aside={<Badge tone="failed">{job.error.kind}</Badge>}>
              <p class="body error wrapped">{visible(job.error.message)}</p>
              {job.error.hint && <p class="body">{visible(job.error.hint)}</p>}
              {job.error.backtrace && <Text label="Backtrace" text={job.error.backtrace} />}
            </Card>
          )}
          {job.value !== undefined && <Json title="Value" value={job.value} />}
          <Json title="Arguments" value={job.args} />
          {job.durable && (
            <Card title="Output">
              <Output job={job} />
            </Card>
          )}
          {!!job.errors?.length && <Attempts attempts={job.errors} />}
          {!!job.children?.count && <Children job={job} />}
        </div>
        <Details job={job} />
      </div>
    </>
  );
}

export function JobPage({ query }: { query: URLSearchParams }): JSX.Element {
  const name = { request_id: query.get("id") ?? "", user: query.get("user") ?? undefined };
  const live = useLive<Job>("get", name, 1000);
  return (
    <>
      {!live.result && <Heading title="Job" />}
      <Loaded live={live}>{(job) => <Record key={query.toString()} job={job} />}</Loaded>
    </>
  );
}
