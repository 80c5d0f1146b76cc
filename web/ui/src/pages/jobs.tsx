import type { JSX } from "preact";

import { useLive } from "../live";
import { Card, Empty, Heading, Loaded } from "../parts/basics";
import { Bulk } from "../parts/bulk";
import { JobTable } from "../parts/job_table";
import { link, linkToJob } from "../route";
import { useSession } from "../session";
import { type Page, STATES } from "../types";

const FIELDS = {
  task: "Task",
  tag: "Tag",
  key: "Key",
  user: "User",
  parent: "Parent",
  error_kind: "Error kind",
};
const JOBS_ON_PAGE = 50;

type Query = Record<string, string>;

function filterIn(query: URLSearchParams): Query {
  const isKnown = (name: string) => name === "state" || Object.hasOwn(FIELDS, name);
  return Object.fromEntries([...query].filter(([name, value]) => value && isKnown(name)));
}

function Filters({ filter }: { filter: Query }) {
  const { me, stats } = useSession();
  const isUsual = (name: string) =>
    ["task", "tag", "key"].includes(name) || (name === "user" && me.role !== "client");
  const fields = Object.entries(FIELDS).filter(([name]) => isUsual(name) || filter[name]);
  function apply(form: HTMLFormElement) {
    const { id, ...typed } = Object.fromEntries(new FormData(form)) as Query;
    location.hash = id ? linkToJob(id, typed.user) : link("jobs", { ...filter, ...typed });
  }
  return (
    <form
      key={JSON.stringify(filter)}
      class="filters"
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        apply(event.currentTarget);
      }}
    >
      {fields.map(([name, label]) => (
        <label key={name}>
          {label}
          <input
            name={name}
            defaultValue={filter[name]}
            list={name === "task" ? "tasks" : undefined}
            autoComplete="off"
          />
        </label>
      ))}
      <label>
        Job id
        <input name="id" autoComplete="off" />
      </label>
      <datalist id="tasks">
        {stats.tasks.map((task) => (
          <option key={task.name} value={task.name} />
        ))}
      </datalist>
      <button>Find</button>
    </form>
  );
}

export function Jobs({ query }: { query: URLSearchParams }): JSX.Element {
  const filter = filterIn(query);
  const cursor = query.get("cursor") ?? undefined;
  const page = useLive<Page>("list", { ...filter, cursor, limit: JOBS_ON_PAGE });
  const isFiltered = Object.keys(filter).length > 0;
  return (
    <>
      <Heading
        title="Jobs"
        lead={isFiltered ? <a href={link("jobs")}>Clear the filter</a> : "Newest first"}
      >
        {isFiltered && <Bulk filter={filter} />}
      </Heading>
      <Card>
        <nav class="tabs" aria-label="States">
          {[undefined, ...STATES].map((state) => (
            <a
              key={state}
              href={link("jobs", { ...filter, state })}
              aria-current={state === filter.state ? "true" : undefined}
            >
              {state && <span class={`dot ${state}`} />}
              {state ?? "all"}
            </a>
          ))}
        </nav>
        <Filters filter={filter} />
        <Loaded live={page}>
          {({ jobs, cursor: older }) => (
            <>
              {jobs.length > 0 ? (
                <JobTable label="Jobs" jobs={jobs} />
              ) : (
                <Empty title={isFiltered ? "No job matches" : "No jobs yet"}>
                  Durable jobs stay here after they end, and attached ones only until then.
                </Empty>
              )}
              {(cursor || older) && (
                <footer>
                  {cursor && <a href={link("jobs", filter)}>Newest</a>}
                  {older && <a href={link("jobs", { ...filter, cursor: older })}>Older</a>}
                </footer>
              )}
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}
