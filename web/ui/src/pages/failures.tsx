import type { JSX } from "preact";

import { count, counted, firstLine, visible } from "../format";
import { useLive } from "../live";
import { Badge, Card, Empty, Heading, Loaded, Time } from "../parts/basics";
import { Bulk } from "../parts/bulk";
import { link, linkToJob } from "../route";
import { useSession } from "../session";
import type { Job, Page } from "../types";

const JOBS_READ = 500;
const MOST_CAUSES = 5;
const LONGEST_CAUSE = 240;

// Messages that differ only in a quoted name, a path or a number have one cause. A number of three
// digits is kept, since it is likely to be a status.
function causeOf(job: Job): string {
  return firstLine(job.error?.message ?? "").replace(
    /'[^']*'|"[^"]*"|\S*[/@]\S*|\b(?!\d{3}\b)[\w.-]*\d[\w.-]*/g,
    "…",
  );
}

function largestFirst(jobs: Job[], keyOf: (job: Job) => string): Job[][] {
  return [...Map.groupBy(jobs, keyOf).values()].sort((one, other) => other.length - one.length);
}

// A filter can tell tasks and kinds apart, but not messages, so the buttons are for such a group.
function Group({ jobs }: { jobs: Job[] }) {
  const { task, error } = jobs[0]!;
  const filter = { state: "failed", task, error_kind: error!.kind };
  const causes = largestFirst(jobs, causeOf);
  return (
    <section class="card">
      <header>
        <h2>
          <a href={link("jobs", filter)}>{visible(task)}</a>{" "}
          <Badge tone="failed">{error!.kind}</Badge>
        </h2>
        <div class="actions">
          <Bulk filter={filter} subject={`of ${task}, ${error!.kind}`} />
        </div>
      </header>
      <ul class="queues">
        {causes.slice(0, MOST_CAUSES).map(([latest, ...earlier]) => (
          <li key={causeOf(latest!)}>
            <span class="amount">
              <b>{count(earlier.length + 1)}</b> failed
            </span>
            <a class="story" href={linkToJob(latest!.request_id, latest!.user)}>
              <code>
                {visible(firstLine(latest!.error!.message).slice(0, LONGEST_CAUSE)) || "No message"}
              </code>
            </a>
            <span class="pace muted">
              <Time at={latest!.finished_at} />
            </span>
          </li>
        ))}
      </ul>
      {causes.length > MOST_CAUSES && (
        <footer>
          <a href={link("jobs", filter)}>{counted(causes.length - MOST_CAUSES, "more cause")}</a>
        </footer>
      )}
    </section>
  );
}

export function Failures(): JSX.Element {
  const { stats } = useSession();
  const page = useLive<Page>("list", { state: "failed", limit: JOBS_READ }, 5000);
  const lead = page.result?.cursor
    ? `The newest ${JOBS_READ} of ${count(stats.stored_failures)}, by cause`
    : "By cause, with the latest of each";
  const groupOf = (job: Job) => JSON.stringify([job.task, job.error?.kind]);
  return (
    <>
      <Heading title="Failures" lead={lead} />
      <Loaded live={page}>
        {({ jobs }) =>
          jobs.length > 0 ? (
            largestFirst(jobs, groupOf).map((group) => (
              <Group key={groupOf(group[0]!)} jobs={group} />
            ))
          ) : (
            <Card>
              <Empty title="No failures">No stored job has failed.</Empty>
            </Card>
          )
        }
      </Loaded>
    </>
  );
}
