import type { JSX } from "preact";

import { visible } from "../format";
import { useLive } from "../live";
import { Action } from "../parts/action";
import { Badge, Card, Empty, Heading, Loaded, Time } from "../parts/basics";
import { Table } from "../parts/table";
import { linkToJob } from "../route";
import { may, useSession } from "../session";
import type { Schedule } from "../types";

function story({ name, task, cron, timezone, running }: Schedule) {
  return (
    <>
      <span class="line">
        <b>{visible(name)}</b> {running && <Badge tone="running" />}
      </span>
      <span class="line muted">
        {visible(task)} at <code>{visible(cron)}</code>, {visible(timezone)}
      </span>
    </>
  );
}

function lastRun({ last_request_id, last_at, user }: Schedule) {
  return (
    last_request_id && (
      <a href={linkToJob(last_request_id, user)}>
        <Time at={last_at} />
      </a>
    )
  );
}

// One with no user is from the settings, and only an operator's.
function button({ name, user }: Schedule) {
  return (
    <Action
      label="Run now"
      subject={name}
      method="schedules.run"
      params={{ name, user }}
      owner={user ?? ""}
      done="It has been started."
    />
  );
}

export function Schedules(): JSX.Element {
  const { me } = useSession();
  const live = useLive<{ schedules: Schedule[] }>("schedules");
  return (
    <>
      <Heading title="Schedules" lead="From the settings, and from applications" />
      <Card>
        <Loaded live={live}>
          {({ schedules }) =>
            schedules.length === 0 ? (
              <Empty title="No schedules">
                Add one to the settings, or with jobmill schedules set.
              </Empty>
            ) : (
              <Table
                label="Schedules"
                rows={schedules}
                keyOf={({ name, user }) => JSON.stringify([name, user])}
                columns={[
                  { title: "Schedule", kind: "wide", cell: story },
                  { title: "User", kind: "minor", cell: ({ user }) => visible(user ?? "") },
                  { title: "Last", kind: "minor number", cell: lastRun },
                  { title: "Next", kind: "number", cell: ({ next_at }) => <Time at={next_at} /> },
                  may(me, "schedules.run") && { title: "Actions", kind: "buttons", cell: button },
                ]}
              />
            )
          }
        </Loaded>
      </Card>
    </>
  );
}
